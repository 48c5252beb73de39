---------------------------- MODULE LongRestarts ----------------------------
(***************************************************************************)
(* Trace, in rounds. A long history has many stops that leave the same     *)
(* files, and a replay after each would take quadratic time. So a round    *)
(* only prints its stops, and the next is given those that are needed.     *)
(***************************************************************************)
EXTENDS Trace, FiniteSets

\* Each has a history, the oldest and the newest redo point, consistentAt, stoppedAt, the earlier
\* restarts and what Left printed. There are none in the first round.
CONSTANT Stops

VARIABLE isGiven

RoundInit ==
    IF Stops = <<>> THEN Init /\ isGiven = FALSE
    ELSE \E i \in DOMAIN Stops : \E stop \in {Stops[i]} :
        /\ h = stop[1] /\ at = stop[3] /\ node = stop[7].node /\ open = stop[7].open
        /\ pass = [FirstPass EXCEPT !.isDown = TRUE, !.from = stop[2], !.consistentAt = stop[4],
                                    !.stoppedAt = stop[5], !.earlier = stop[6],
                                    !.intact = stop[7].intact, !.guesses = stop[7].guesses]
        /\ account = NoAccount /\ short = FALSE /\ cause = [f \in AllForks |-> "restart"]
        /\ isGiven = TRUE

\* All that a start depends on, apart from its redo point and consistentAt.
Text(value) == ToString(value)
Left ==
    Text([node |-> node, open |-> open, intact |-> pass.intact, guesses |-> GuessesToTell,
          databases |-> DatabasesDone])

\* Stops that leave the same files differ in consistentAt. On a standby, screening has a value of
\* that for each removal, and with few of them the rounds would cost more than they save.
Removals(history) == Cardinality({i \in DOMAIN history : EndsPages(history[i])})
NeedsRounds == IsLong /\ (IsScreening /\ Standby => 10 * Removals(History) > LongestShortHistory)

RoundNext ==
    /\ isGiven' = FALSE
    /\ IF pass.isDown /\ NeedsRounds /\ ~isGiven
       THEN /\ PrintT(<<"stop", h, pass.from, at, pass.consistentAt, pass.stoppedAt, pass.earlier, Left>>)
            /\ Finish
       ELSE Next

RoundView == <<View, isGiven>>
=============================================================================
