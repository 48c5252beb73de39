-------------------------------- MODULE Trace --------------------------------
(***************************************************************************)
(* Replay of WAL that a real server wrote. Each behaviour takes one        *)
(* relation's history, entry by entry, under one resolution of what the    *)
(* dump leaves open.                                                       *)
(*                                                                         *)
(* A history is accepted if some behaviour reaches its end. Findings are   *)
(* printed, since one run serves many histories and must not stop at the   *)
(* first. Python fails unless each history is reported ended or rejected.  *)
(***************************************************************************)
EXTENDS SecondReplay, Observations, Properties, TLC

CONSTANTS
    \* @type: Seq(Seq($entry));
    Histories,
    \* A hot standby, as opposed to crash recovery.
    \* @type: Bool;
    Standby,
    \* "dump": the first replay. "recording": the standby's own story. "restart" or
    \* "backup": a second replay, over the files of any moment of the first. "any-start":
    \* both, and any number of further restarts. "screen": see IsScreening.
    \* @type: Str;
    Source,
    \* Hazards count once the second replay has met these, in order; blocks aside.
    \* @type: Seq($entry);
    Pattern,
    \* The release's known faults.
    \* @type: Set(Str);
    Known,
    \* See IsLong.
    \* @type: Int;
    LongestShortHistory

VARIABLES
    \* Which history, and how many of its entries are consumed; Finished at the end.
    \* @type: Int;
    h,
    \* @type: Int;
    at,
    \* @type: $node;
    node,
    \* @type: $account;
    account,
    \* The forks whose files are not yet resolved.
    \* @type: Set(Str);
    open,
    \* Why each fork's size is not cached, or "cached".
    \* @type: Str -> Str;
    cause,
    \* A file was resolved as shorter than a later truncation's target. That takes a
    \* vacuum cut short among unlogged pages, so it counts for paths but not hazards.
    \* @type: Bool;
    short,
    \* @type: $pass;
    pass

vars == <<h, at, node, account, open, cause, short, pass>>

Finished == -1

\* TLC evaluates a definition once, but a substituted constant at each use.
AllHistories == Histories
History      == AllHistories[h]
Upcoming     == History[at + 1]

\* Screening asks only whether "any-start" may find a hazard. It has all of those behaviours,
\* in far fewer states, since it need not tell what each of them supposes.
IsScreening   == Source = "screen"
TriesAnyStart == Source = "any-start" \/ IsScreening
SeeksRestarts == Source \in {"restart", "backup"} \/ TriesAnyStart
Again         == pass.stoppedAt > 0

\* After a crash, the WAL ends where the primary stopped.
Replaying == at # Finished /\ at < IF Again /\ ~Standby THEN pass.consistentAt ELSE Len(History)

\* @type: Seq($entry) => Set(Str -> Set(Int));
Watches(history) ==
    IF SeeksRestarts THEN SingleWatches(history, Source # "restart")
    ELSE IF Source = "recording" \/ \E i \in DOMAIN history : RemovesBuffers(history[i])
    THEN {[f \in AllForks |-> BlocksNamed(history, f)]}
    ELSE {[f \in AllForks |-> {}]}

Init ==
    /\ h \in DOMAIN AllHistories
    /\ \E watch \in Watches(History) :
        node = NodeWith([r \in {Rel} |-> [f \in AllForks |-> ForkOfSize(Absent, watch[f])]])
    /\ at = 0 /\ account = NoAccount /\ short = FALSE /\ pass = FirstPass
    /\ open = IF Source = "recording" THEN {} ELSE AllForks
    /\ cause = [f \in AllForks |-> "start"]

Finish ==
    /\ at' = Finished /\ node' = NodeWith([r \in {} |-> node.rels[Rel]])
    /\ account' = NoAccount /\ open' = {} /\ short' = FALSE /\ pass' = FirstPass
    /\ cause' = [f \in AllForks |-> ""]
    /\ UNCHANGED h

-----------------------------------------------------------------------------
\* Resolving the forks that the upcoming entry is the first to use

Unresolved == IF StartsRelation(Upcoming) THEN {} ELSE ForksUsed(Upcoming) \cap open

\* In recovery a relation has a main fork or, if it is unlogged, an init fork. One
\* that is rolled back may have neither. So may an unlogged index whose concurrent
\* build failed, but allowing for that would make every untouched table unknown.
\* @type: (Str, Int) => Bool;
Plausible(f, size) ==
    LET other == IF f = "main" THEN "init" ELSE "main" IN
    Upcoming.kind = "drop" /\ f \in {"main", "init"} /\ other \notin open =>
        IF Exists(node.rels[Rel][other]) THEN size = Absent
        ELSE size # Absent \/ Upcoming.how = "abort"

Resolve ==
    /\ Unresolved # {}
    /\ LET f == CHOOSE name \in Unresolved : TRUE
           isNew == Upcoming.kind = "create" /\ ~MayFillUnlogged
           exact == IF SeeksRestarts THEN Watched(node.rels[Rel][f]) ELSE {}
       IN  \E size \in IF isNew THEN {Absent} ELSE StartingSizes(History, at + 1, f, exact),
              cached \in {FALSE, cause[f] \in {"start", "gap"}} :
            /\ Plausible(f, size)
            /\ node' = [node EXCEPT !.rels[Rel][f] = WithFile(@, size, cached)]
            /\ open' = open \ {f}
            /\ cause' = [cause EXCEPT ![f] = IF IsCached(node'.rels[Rel][f]) THEN "cached" ELSE @]
            /\ short' = (short \/ (f = "main" /\ Max(size, 0) < Greatest(
                            TruncationTargets(History, SameFiles(History, at + 1), f))))
            /\ pass' = Suppose(pass, "files",
                             SeeksRestarts /\ ~isNew /\ ~IsImplied(History, at + 1, f, exact, size))
    /\ UNCHANGED <<h, at, account>>

-----------------------------------------------------------------------------
\* What a step reports

\* @type: ($rel, Set(Str)) => Set(<<Str, Str>>);
Uncached(rel, forks) == {<<f, cause[f]>> : f \in {g \in forks : ~DropSummary(rel[g]).trusted}}

\* The relation as a drop or a truncation has it, when it chooses its path.
\* @type: ($rel, $record) => $rel;
Prepared(rel, record) ==
    IF record.kind = "drop" THEN PrepareDrop(rel) ELSE PrepareTruncate(rel, record)

\* For a drop this is the relation's own share of the record's one decision.
\* @type: ($node, $record, $node) => Bool;
ReportPath(before, record, after) ==
    LET rel      == before.rels[Rel]
        prepared == Prepared(rel, record)
        summary  == CASE record.kind = "drop"     -> RelationSummary(prepared)
                      [] record.kind = "truncate" -> CutSummary(prepared, record)
                      [] OTHER                    -> NothingToDrop
        uncached == CASE record.kind = "drop"     -> Uncached(prepared, AllForks)
                      [] record.kind = "truncate" ->
                            Uncached(prepared, ForksToCut(prepared, record))
                      [] OTHER                    -> {}
    IN  Source = "dump" /\ RemovesBuffers(Upcoming) =>
            PrintT(<<"path", h, at + 1, after.path, summary.trusted, summary.blocks, uncached>>)

\* @type: $rel => Bool;
HasWrongSize(rel) ==
    \E f \in AllForks \ open :
        LET fork == rel[f] IN IsCached(fork) /\ fork.cached # Max(fork.size, 0)

\* While each cached size is the file's, every buffer lies inside its file and the fast
\* path misses none, so the highest reference stands for the lower ones. Once redo uses a
\* wrong size, each block may fare differently, and only the whole history can tell.
\* A reference may stand for several, so the size that the next would get counts too.
\* @type: ($node, $record, $node) => Bool;
ReportWrongSize(before, record, after) ==
    LET rel  == before.rels[Rel]
        used == IF record.kind = "reference" THEN OpenAndMeasure(after.rels[Rel], record.fork)
                ELSE Prepared(rel, record)
    IN  Source = "dump" /\ ~short /\ record.kind \in {"reference", "truncate", "drop"} =>
            (HasWrongSize(rel) \/ HasWrongSize(used) => PrintT(<<"wrong-size", h, at + 1>>))

\* A reduced history leaves out references, so a zero page proves nothing there.
\* @type: ($node, Int) => Bool;
Panics(n, consumed) ==
    /\ \E tag \in n.invalid : Source # "dump" \/ tag.block >= KnownSize(ForkOf(n, tag))
    /\ Standby /\ consumed >= pass.consistentAt
    \* A recorded standby was alive at each observation.
    /\ \A i \in PlacesOf(History, {"observation"}) : i <= consumed

\* @type: ($node, Int) => Set(Str);
Failures(n, consumed) ==
    (IF ExtendedMidFile(n) THEN {"NoMidFileExtension"} ELSE {})
    \cup (IF RaisedError(n) \/ Panics(n, consumed) THEN {"NoReplayError"} ELSE {})

\* @type: $node => Set(Str);
Staleness(n) ==
    (IF LeftABuffer(n) THEN {"NoStaleBuffer"} ELSE {})
    \cup (IF LeftADirtyBuffer(n) THEN {"NoStaleDirtyBuffer"} ELSE {})

\* Only a file copy's source can be missing, since a dump shows no rows.
\* @type: ($node, Str) => Set($harm);
HarmsTo(n, property) ==
    IF property = "DataMatches" THEN Harms("wrong data", {Rel}) ELSE HarmsIn(n, property)

\* @type: (Set(Str), Int, $pass, $node) => Bool;
ReportHazards(properties, entry, p, after) ==
    ~short /\ (SeeksRestarts => Again) /\ Len(p.matched) = Len(Pattern) =>
        \A property \in properties :
            PrintT(<<"hazard", h, entry, property, p.from, p.stoppedAt, p.earlier, p.matched,
                     Faults(after), p.guesses, Blamed(after, HarmsTo(after, property), Known)>>)

-----------------------------------------------------------------------------
\* Consuming a record

\* @type: ($record, $rel) => (Str -> Str);
CausesAfter(record, rel) ==
    [f \in AllForks |->
        IF IsCached(rel[f]) THEN "cached"
        ELSE IF StartsRelation(Upcoming) \/ (record.kind = "create" /\ record.fork = f)
             THEN "create"
        ELSE IF cause[f] = "cached" \/ (record.kind \in ForgetsAt /\ cause[f] \in {"start", "gap"})
             THEN record.kind
        ELSE cause[f]]

\* @type: ($entry, $entry) => Bool;
Matches(wanted, entry) ==
    /\ wanted.kind = entry.kind /\ wanted.fork = entry.fork
    /\ wanted.kind = "reference" => (wanted.how = "read") = (entry.how = "read")

\* A shortened history has one reference for several, so that one may meet several in a row.
MatchedAfter ==
    LET \* @type: (Seq(Int), $entry) => Seq(Int);
        Meet(matched, turn) ==
            IF /\ Len(matched) < Len(Pattern) /\ Matches(Pattern[Len(matched) + 1], Upcoming)
               /\ matched # pass.matched => Upcoming.kind = "reference"
            THEN Append(matched, at + 1) ELSE matched
    IN  ApaFoldSeqLeft(Meet, pass.matched, Pattern)

\* @type: ($node, $record, $node) => $pass;
PassAfter(before, record, after) ==
    LET noted   == NoteDirty(pass, after, at + 1)
        moved   == [noted EXCEPT
                        !.skippedSince = IF Again THEN SkippedAfter(@, record, after, at + 1) ELSE @,
                        !.intact       = IntactAfter(@, record),
                        !.consistentAt = IF Upcoming.kind \in FlushingKinds THEN Max(@, at + 1) ELSE @]
        queried == Suppose(moved, "query", before # node /\ RemovesBuffers(Upcoming))
        guessed == Suppose(queried, "redo", IsUnusual(Upcoming, record)
                                            \/ (before # node /\ ~RemovesBuffers(Upcoming)))
    IN  IF ~SeeksRestarts THEN pass
        ELSE IF Again THEN [guessed EXCEPT !.matched = MatchedAfter] ELSE moved

\* A dump does not show queries, so they are taken to have loaded all that they can.
\* A second replay also goes without, to tell whether a hazard needs one.
Queried ==
    IF Standby /\ Source # "recording" /\ RemovesBuffers(Upcoming) /\ at >= pass.consistentAt
    THEN {OnAllForks(node, {Rel}, LAMBDA fork : AfterQueries(fork, FALSE))}
         \cup (IF Again THEN {node} ELSE {})
    ELSE {node}

\* The prefetcher may measure the file even for a reference that redo skips.
Prefetched ==
    IF Upcoming.kind = "skipped" /\ HasPrefetcher
    THEN {[node EXCEPT !.rels[Rel]["main"] = SmgrNblocks(@)]} ELSE {}

\* Under wal_level=minimal, a new relation's files hold whatever the primary put there. But
\* recovery starts by removing an unlogged relation's other forks, and an init fork's pages are
\* all logged unless it is a copy, which logs none.
FilledWithoutWal ==
    IF Upcoming.fork = "main" THEN AllForks
    ELSE IF \E i \in SameFiles(History, at + 1) :
                History[i].kind = "reference" /\ History[i].fork = "init"
         THEN {} ELSE {"init"}

OpenAfter ==
    IF StartsRelation(Upcoming) /\ MayFillUnlogged /\ ~Again THEN FilledWithoutWal
    ELSE IF StartsRelation(Upcoming) \/ EndsRelation(Upcoming) THEN {}
    ELSE open

RedoUpcoming ==
    \E before \in Queried \cup Prefetched :
        \E record \in Readings(Upcoming, before.rels[Rel], ~Again /\ Source # "recording") :
            \E after \in {Replayed(before, record)} :
            /\ pass' = PassAfter(before, record, after)
            /\ ReportPath(before, record, after)
            /\ ReportWrongSize(before, record, after)
            \* A drop chooses one path for all its relations, and any other may force the scan.
            /\ ReportHazards(Staleness(after), at + 1,
                             Suppose(pass', "others", record.kind = "drop"), after)
            /\ ReportHazards(Failures(after, at + 1) \ Failures(node, at), at + 1, pass', after)
            /\ node' = [after EXCEPT !.path = "none", !.leftovers = {}, !.ahead = FALSE]
            /\ cause' = CausesAfter(record, after.rels[Rel])
            /\ open' = OpenAfter

\* Missing records may have done anything. A file copy brings files that no record
\* shows, though never one that a recording follows.
ForgetFiles ==
    /\ node' = [OnAllForks(NodeWith(node.rels), {Rel}, LAMBDA fork : WithFile(fork, Absent, FALSE))
                    EXCEPT !.causes = {c \in node.causes : "stale buffer" \notin Symptoms(c.fault)}]
    /\ open' = AllForks
    /\ cause' = [f \in AllForks |-> IF Upcoming.kind = "gap" THEN "gap" ELSE "copied"]
    /\ pass' = IF ~SeeksRestarts THEN pass
               ELSE [Suppose(pass, "gap", Upcoming.kind = "gap") EXCEPT
                        !.dirtySince = 0, !.intact = IntactAfter(@, Written(Upcoming)),
                        !.matched = IF Again THEN MatchedAfter ELSE @]
    /\ Upcoming.kind = "database-copy" /\ Again /\ Directory(Rel) \notin pass'.intact =>
        ReportHazards({"DataMatches"}, at + 1, pass', node')

\* The WAL's rules are for its first reading. A recording's dump is checked apart.
Broken == IF Again \/ Source = "recording" THEN "" ELSE BrokenRule(account, Upcoming)

ConsumeRecord ==
    /\ Upcoming.kind \notin {"start", "query", "promotion", "observation"} /\ Unresolved = {}
    /\ IF Broken # ""
       THEN PrintT(<<"rejected", h, at + 1, Broken>>) /\ Finish
       ELSE /\ IF HidesFiles(Upcoming) /\ Source # "recording" THEN ForgetFiles ELSE RedoUpcoming
            /\ account' = IF Again THEN account ELSE AccountAfter(account, Upcoming)
            /\ at' = at + 1
            /\ UNCHANGED <<h, short>>

-----------------------------------------------------------------------------
\* Consuming a recording's events

\* @type: $node => Bool;
Advance(after) ==
    node' = after /\ at' = at + 1 /\ UNCHANGED <<h, account, open, cause, short, pass>>

ConsumeStart == Upcoming.kind = "start" /\ Advance(Restarted(node))

\* With checksums, MarkBufferDirtyHint() dirties nothing in recovery.
ConsumeQuery ==
    /\ Upcoming.kind = "query"
    /\ Advance([node EXCEPT !.rels[Rel] = [f \in AllForks |->
                    IF f \notin Upcoming.forks THEN @[f]
                    ELSE AfterQueries(@[f], f = "main" /\ Upcoming.how # "checksums")]])

ConsumePromotion ==
    Upcoming.kind = "promotion" /\ Advance([node EXCEPT !.rels[Rel] = AfterPromotion(@)])

\* A standby that answers queries is consistent, so it has no invalid page.
ConsumeObservation ==
    /\ Upcoming.kind = "observation"
    /\ \E rel \in {[f \in AllForks |-> Settled(node.rels[Rel][f], Upcoming.seen[f])]} :
        IF [f \in AllForks |-> Shown(rel[f])] = Upcoming.seen /\ ~HasInvalidPages(node)
        THEN Advance([node EXCEPT !.rels[Rel] = rel])
        ELSE /\ PrintT(<<"mismatch", h, at + 1, [f \in AllForks |-> Shown(node.rels[Rel][f])],
                         HasInvalidPages(node)>>)
             /\ Finish

-----------------------------------------------------------------------------
\* Restarts that the dump does not show

\* A backup may have copied a segment at a moment when the file was this short, and the
\* segments behind it now.
\* @type: ($fork, Int) => $fork;
WithShortSegment(fork, size) ==
    LET behind == [from |-> SegmentEnd(size + 1), to |-> fork.size]
    IN  IF behind.from < behind.to THEN ForkInSegments(size, {behind}, fork.disk) ELSE fork

\* Keeping the order of a long history's restarts would multiply its states by its redo points.
\* So there, and in screening, a later restart may go back further than an earlier one.
IsLong     == Len(History) > LongestShortHistory
KeepsOrder == ~IsLong /\ ~IsScreening

\* Only some entries cancel invalid pages or meet a query's buffers. Up to the next of them, a
\* backup's end decides no more than where a PANIC comes, and screening takes the earliest.
BackupEnd == IF IsScreening THEN LastRemoval(History, at) ELSE at

\* The server stops with this main fork, and will start between these redo points. What a replay
\* had to suppose goes into `earlier`, and so does not tell later states apart.
\* @type: ($fork, Int, Int, Bool) => Bool;
StopWith(main, oldest, newest, isBackup) ==
    /\ oldest <= newest
    /\ node' = Restarted([node EXCEPT !.rels[Rel]["main"] = main]) /\ at' = newest
    /\ pass' = [Suppose(pass, "backup", isBackup) EXCEPT
                    !.isDown = TRUE, !.from = oldest, !.stoppedAt = at,
                    !.dirtySince = 0, !.skippedSince = 0,
                    !.guesses = @ \ {"query", "redo"},
                    !.earlier = IF Again THEN Append(@, <<pass.stoppedAt, pass.from, pass.guesses>>)
                                ELSE @,
                    !.consistentAt = Max(@, IF isBackup THEN BackupEnd ELSE IF Standby THEN 0 ELSE at)]
    /\ cause' = [f \in AllForks |-> "restart"] /\ account' = NoAccount
    /\ UNCHANGED <<h, open, short>>

\* The entries that a restartpoint may have had behind it.
Recorded == IF pass.skippedSince = 0 THEN at ELSE pass.skippedSince - 1

\* A crashed primary starts from its last checkpoint, and writes none until it has recovered.
Oldest ==
    IF ~Standby THEN IF Again THEN pass.from ELSE LastRedoPoint(History, at)
    ELSE Max(OldestStart(History, Min(at, Recorded + 1)), IF KeepsOrder THEN pass.from ELSE 0)

Newest(byRestartpoint) ==
    IF Again /\ ~Standby THEN pass.from
    ELSE Max(pass.from, NewestStart(History, Recorded, pass.dirtySince, byRestartpoint))

\* A backup copies the primary's file, which may have a page that no record tells of.
EndBackup ==
    LET main  == node.rels[Rel]["main"]
        \* From the others, a restart does the same.
        first == IF Source = "backup" THEN Oldest ELSE Max(Oldest, Newest(TRUE) + 1)
    IN  \/ StopWith(main, first, Newest(FALSE), TRUE)
        \/ /\ Exists(main)
           /\ \/ StopWith(SetFileSize(main, main.size + 1), Oldest, Newest(FALSE), TRUE)
              \/ /\ main.size >= SegmentSize
                 /\ \E fork \in {main, SetFileSize(main, main.size + 1)},
                       then \in {pair \in SizesOnTheWay(History) : pair[1] <= at} :
                        StopWith(WithShortSegment(fork, then[2]), Oldest,
                                 Min(Newest(FALSE), then[1] - 1), TRUE)

\* The first replay met no invalid page, or its files were not resolved as they were.
\* A standby may also stop while it recovers from a backup. Its backup_label is gone by then, so it
\* starts at its last restartpoint like any other. pg_control still has it wait for the backup's end.
Stop ==
    /\ ~short /\ at > pass.from
    /\ IF Again THEN TriesAnyStart ELSE ~HasInvalidPages(node)
    /\ \/ Source # "backup" /\ StopWith(node.rels[Rel]["main"], Oldest, Newest(Standby), FALSE)
       \/ ~Again /\ (Source = "backup" \/ (TriesAnyStart /\ Standby)) = TRUE /\ EndBackup

\* The database records whose effects the files have, and whether minRecoveryPoint is past each.
DatabasesDone ==
    {<<i, i <= pass.consistentAt>> : i \in {j \in DatabasePlaces(History) : j <= pass.stoppedAt}}

Start ==
    /\ \E from \in {i \in RedoPoints(History) : pass.from <= i /\ i <= at} :
        LET since == {i \in DatabasePlaces(History) : from < i /\ i <= pass.stoppedAt} IN
        /\ at' = from
        /\ pass' = [Suppose(pass, "start", from = 0 /\ IsOlderThanDump(History)) EXCEPT
                        !.isDown = FALSE, !.from = from]
        /\ node' = WithCausesAtStart(node, [i \in since |-> Written(History[i])], pass.consistentAt)
    /\ UNCHANGED <<h, account, open, cause, short>>

WriteOrEvict ==
    /\ \E tag \in ResidentTags(node) :
        \E after \in {IF IsDirty(ForkOf(node, tag), tag.block)
                      THEN OnBlock(node, tag, FlushBuffer) ELSE OnBlock(node, tag, Evict)} :
            /\ ReportHazards(Failures(after, at) \ Failures(node, at), at, pass, after)
            /\ node' = after /\ pass' = [pass EXCEPT !.dirtySince = 0]
    /\ UNCHANGED <<h, at, account, open, cause, short>>

-----------------------------------------------------------------------------

\* A server that has failed replays no further. In a first replay the rest of the
\* WAL must still be checked.
Halted == Again /\ "NoReplayError" \in Failures(node, at)

Run ==
    \/ /\ Replaying /\ ~Halted
       /\ \/ Resolve \/ ConsumeRecord
          \/ ConsumeStart \/ ConsumeQuery \/ ConsumePromotion \/ ConsumeObservation
    \/ SeeksRestarts /\ at # Finished /\ ~Halted /\ (Stop \/ WriteOrEvict)
    \/ at # Finished /\ (Replaying => Halted) /\ (~Again => PrintT(<<"ended", h>>)) /\ Finish
    \/ at = Finished /\ UNCHANGED vars

Next == IF pass.isDown THEN Start ELSE Run

\* No step depends on the guesses.
GuessesToTell == IF IsScreening THEN {} ELSE pass.guesses

\* Whether this replay's redo point decides where the next may start. Even without an order, it
\* does so until a restartpoint can have reached it.
FromMatters ==
    /\ TriesAnyStart /\ at # Finished
    /\ ~KeepsOrder => pass.from > NewestStart(History, Recorded, pass.dirtySince, TRUE)

\* Replays that come to the same state go on alike, so one stands for all. Where no path is
\* reported, only Resolve reads a cause.
View ==
    <<h, at, node, account, open, short,
      [f \in AllForks |-> IF ~SeeksRestarts \/ (f \in open /\ cause[f] \in {"start", "gap"})
                          THEN cause[f] ELSE ""],
      Len(pass.matched),
      IF pass.isDown THEN DatabasesDone ELSE {},
      [pass EXCEPT !.from = IF pass.isDown \/ FromMatters THEN @ ELSE 0,
                   !.guesses = GuessesToTell,
                   !.stoppedAt = Min(@, 1), !.earlier = <<>>, !.matched = <<>>]>>

Spec == Init /\ [][Next]_vars
=============================================================================
