---------------------------- MODULE SecondReplay ----------------------------
(***************************************************************************)
(* Restarts that a dump does not show. Replay may stop after any entry,    *)
(* and start again from a redo point over the files of that moment. This   *)
(* is what Trace must remember to do so, for one watched block at a time.  *)
(***************************************************************************)
EXTENDS StartingFiles, RedoRules

(*
  @typeAlias: pass = {
      isDown: Bool, from: Int, stoppedAt: Int, earlier: Seq(<<Int, Int, Set(Str)>>),
      consistentAt: Int, dirtySince: Int, skippedSince: Int, matched: Seq(Int), intact: Set($dir),
      guesses: Set(Str) };
*)
\* @type: $pass;
FirstPass ==
    [isDown       |-> FALSE,  \* stopped; it may start at any redo point between `from` and `at`
     from         |-> 0,      \* the entries before the last restart's redo point
     stoppedAt    |-> 0,      \* those before the last stop; 0 until there is one
     earlier      |-> <<>>,   \* the stop, redo point and guesses of each restart before that
     consistentAt |-> 0,      \* minRecoveryPoint, a backup's end, or the end of a crash's WAL
     dirtySince   |-> 0,      \* the entry since which the watched block is unwritten
     skippedSince |-> 0,      \* the checkpoint since which none could become a restartpoint
     matched      |-> <<>>,
     intact       |-> {SourceDirectory},
     guesses      |-> {}]     \* what was taken to be so, though the dump does not show it

\* @type: ($pass, Str, Bool) => $pass;
Suppose(p, what, made) == IF made THEN [p EXCEPT !.guesses = @ \cup {what}] ELSE p

\* The blocks to watch in turn: those that the history asks for, or else all that it
\* names, and the first that each record removes. A backup may have one more.
\* @type: (Seq($entry), Bool) => Set(Str -> Set(Int));
SingleWatches(history, isBackup) ==
    LET none  == [f \in AllForks |-> {}]
        named == BlocksNamed(history, "main")
        edges == {0} \cup TruncationTargets(history, DOMAIN history, "main")
                     \cup (IF isBackup THEN {b + 1 : b \in named} ELSE {})
        first == history[1]
    IN  IF first.kind = "watch" THEN {[none EXCEPT ![first.fork] = {first.block}]}
        ELSE {[none EXCEPT !["main"] = {b}] : b \in edges}
             \cup UNION {{[none EXCEPT ![f] = {b}] : b \in BlocksNamed(history, f)}
                         : f \in AllForks}

\* The sizes that the main fork had at some entries: after a truncation, and before it got
\* the last block of a segment.
\* @type: Seq($entry) => Set(<<Int, Int>>);
SizesOnTheWay(history) ==
    LET cuts  == {i \in DOMAIN history : history[i].kind = "truncate" /\ "main" \in history[i].forks}
        fills == {i \in DOMAIN history :
                    /\ history[i].kind = "reference" /\ history[i].fork = "main"
                    /\ history[i].how = "init" /\ (history[i].block + 1) % SegmentSize = 0}
    IN  {<<i, history[i].block>> : i \in cuts \cup fills}

\* A write that would leave the files as they are may as well have been made.
\* @type: ($pass, $node, Int) => $pass;
NoteDirty(p, node, position) ==
    LET \* @type: ($fork, Int) => Bool;
        IsUnwritten(fork, b) == IsDirty(fork, b) /\ LoseMemory(FlushBuffer(fork, b)) # LoseMemory(fork)
        dirty == \E tag \in WatchedTags(node) : IsUnwritten(ForkOf(node, tag), tag.block)
    IN  [p EXCEPT !.dirtySince = IF ~dirty THEN 0 ELSE IF @ = 0 THEN position ELSE @]

\* RecoveryRestartPoint() needs no consistency, but passes over a checkpoint while there are
\* invalid pages.
\* @type: (Int, $record, $node, Int) => Int;
SkippedAfter(since, record, node, position) ==
    IF record.kind # "checkpoint" THEN since
    ELSE IF node.invalid = {} THEN 0 ELSE IF since = 0 THEN position ELSE since

\* @type: (Seq($entry), Set(Str)) => Set(Int);
PlacesOf(history, kinds) == {i \in DOMAIN history : history[i].kind \in kinds}

\* @type: $entry => Bool;
EndsPages(entry) == RemovesBuffers(entry) \/ HidesFiles(entry)

\* @type: (Seq($entry), Int) => Int;
LastRemoval(history, count) == Greatest({i \in DOMAIN history : i <= count /\ EndsPages(history[i])})

\* The dump's start is taken for a redo point.
\* @type: Seq($entry) => Set(Int);
RedoPoints(history) == {0} \cup PlacesOf(history, {"redo-point"})

\* The last redo point whose checkpoint's record is among so many entries.
\* @type: (Seq($entry), Int) => Int;
LastRedoPoint(history, count) ==
    Greatest({i \in PlacesOf(history, {"redo-point"}) : i + history[i].block <= count})

\* A checkpoint writes what was dirty at its redo point. A restartpoint begins only
\* after the checkpoint's record, and writes what is dirty then.
\* @type: (Seq($entry), Int, Int, Bool) => Int;
NewestStart(history, count, dirtySince, byRestartpoint) ==
    LET last == LastRedoPoint(history, count)
    IN  IF dirtySince = 0 THEN last
        ELSE IF byRestartpoint THEN LastRedoPoint(history, Min(count, dirtySince - 1))
        ELSE Greatest({i \in RedoPoints(history) : i <= last /\ i < dirtySince})

\* A standby may restart from any complete checkpoint, unless a design has it wait for a
\* restartpoint before it goes on.
\* @type: (Seq($entry), Int) => Int;
OldestStart(history, count) ==
    Greatest({i \in PlacesOf(history, RestartpointAfter) : i < LastRedoPoint(history, count - 1)})

\* Only these records can cause a fault at a restart.
\* @type: Seq($entry) => Set(Int);
DatabasePlaces(history) ==
    {i \in PlacesOf(history, {"database-copy", "database-drop"}) : history[i].how # "elsewhere"}

\* Any earlier redo point does the same for files that the history itself makes.
\* @type: Seq($entry) => Bool;
IsOlderThanDump(history) ==
    LET \* @type: $entry => Bool;
        Makes(entry) == StartsRelation(entry) \/ HidesFiles(entry)
        users == {i \in DOMAIN history : Makes(history[i]) \/ ForksUsed(history[i]) # {}}
    IN  \E i \in users : ~Makes(history[i]) /\ \A j \in users : i <= j
=============================================================================
