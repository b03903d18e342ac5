/* The protocol of src/transfer and src/p2p, for Spin.
 *
 * Rank 0 sends FIRST split messages and rank 1 sends SECOND, all with one tag. A send may block or be
 * cancelled. The receiver names a source or a wildcard, may probe first, and may offer too little
 * room, so that the MPI takes a head away unseen. Heads and the channel may overtake each other. The
 * channel stalls once it holds CAPACITY unexpected messages of one sender.
 *
 * Every such program finishes on the bare MPI. The assertions say that it also does here, that each
 * receive gets the chunks of the head that it matched, and that each probe describes that head.
 *
 * Two things are assumed. The program completes a truncated receive in the end. And a sender has
 * heard of a match before it hears a later question from the receiver, which only probes rely on.
 *
 * Each of these switches takes away one safeguard, to show that the model then finds the fault:
 *   REUSE_SLOTS      slots go round, whether or not they have come back
 *   PUSH_ALL         no offer or chunk waits to be asked for
 *   DROP_ON_TIMEOUT  a tail is dropped when no receive has shown up for it
 *   PROBE_BY_ORDER   a probe takes the first marked offer, and does not ask the sender
 */
#ifndef FIRST
#define FIRST 3
#endif
#ifndef SECOND
#define SECOND 0
#endif
#ifndef SLOTS
#define SLOTS 2
#endif
#define CREDITS 1  /* Unread offers. */
#define BUDGET 1   /* Pushed transfers, of one chunk each. */
#define CAPACITY (CREDITS + BUDGET)

#define N (FIRST + SECOND)
#define NONE 7
#define ANY 2
#define SPARE SLOTS /* The one spare tag, which follows those of the slots. */
#define SENDER(m) (m < FIRST -> 0 : 1)
#define EACH(i) for (i : 0 .. N - 1)

mtype = { OFFER, MATCHED, UNMATCHED, CHUNK, NOTE, SEND, DROP, WHEN, IF, CREDIT };
mtype:head = { UNSENT, FLYING, QUEUED, TAKEN, CANCELLED };
mtype:receive = { UNPOSTED, POSTED, DESCRIBING, FETCHING, TRUNCATED, COMPLETE };

typedef Transfer {
  mtype:head head = UNSENT;
  unsigned slot : 3 = NONE; /* NONE for a marker. */
  bit is_pushed, is_offered, is_synchronous, is_answered, must_report, is_sent;
  /* What the receiver knows. */
  bit is_described, is_claimed, is_asked_about, is_known_matched, is_wanted, is_started, is_drained;
  unsigned listeners : 4; /* The receives that were posted when it heard of the match. */
  unsigned data : 3 = NONE;
}

typedef Receive {
  mtype:receive state = UNPOSTED;
  unsigned source : 2;
  bit is_small;
  unsigned head : 3 = NONE;
  unsigned offer : 3 = NONE;
}

typedef Link {
  /* The sender's end. */
  unsigned taken_slots : 3, pushed_slots : 3, unconfirmed : 3;
  /* The receiver's end. Entries hold a transfer plus one, so that zero is none. */
  unsigned free_slots : 3, unreported : 3, unexpected : 4;
  bit is_lent;
  byte in_slot[SLOTS], posted[SLOTS + 1], early[SLOTS + 1];
}

Transfer t[N];
Receive r[N];
Link link[2];
chan wire[2] = [2 * N + 2] of { mtype, byte, byte };     /* Kind, transfer, tag. */
chan unread[2] = [2 * N] of { mtype, byte };
chan back[2] = [2 * N] of { mtype, byte, byte, byte, byte }; /* Then slots and offers read. */

bit sends_block, sends_note, has_note, is_watchful, has_cancelled, has_finished;
byte probed = NONE, candidate = NONE;
bit has_reply;
hidden byte i, j, found;
hidden mtype kind;
hidden byte x, y, slots, offers;

#define COVERS(k, m) (r[k].source == ANY || r[k].source == SENDER(m))
#define IS_LISTENER(k, m) (!r[k].is_small && COVERS(k, m) && \
  (r[k].state == POSTED || r[k].state == DESCRIBING))
#define IS_HELD(m) (t[m].head != UNSENT && t[m].head != CANCELLED && !t[m].is_pushed && !t[m].is_answered)
#define HAS_RETURNED(m) (t[m].head == CANCELLED || (t[m].head == TAKEN && t[m].is_sent))
#define IS_FIRST(m) (m == 0 || m == FIRST)

/* Promela has no quantifiers, so these unroll them, for up to four messages. */
#define SOME(P, a) (P(0, a) || P(1 % N, a) || P(2 % N, a) || P(3 % N, a))
#define HELD_BY(m, s) (SENDER(m) == s && IS_HELD(m))
#define AWAITS_OFFER(k, s) (r[k].state == DESCRIBING && SENDER(r[k].head) == s)
#define OLD_LISTENER(k, m) (IS_LISTENER(k, m) && (t[m].listeners >> (k) & 1))
#define CAN_COME(m, k) (COVERS(k, m) && t[m].head != TAKEN && t[m].head != CANCELLED)
#define WANTS_OFFER(s) (is_watchful || SOME(AWAITS_OFFER, s) || \
  (probed != NONE && SENDER(probed) == s && candidate == NONE))

inline tell(s, what, m, tag) {
  back[s]!what, m, tag, link[s].free_slots, link[s].unreported;
  link[s].free_slots = 0;
  link[s].unreported = 0
}

/* Here and below, what no longer matters is cleared, which leaves fewer states to search. */
inline match(k, m) {
  t[m].head = TAKEN;
  if
  :: r[k].is_small -> r[k].state = (is_watchful -> COMPLETE : TRUNCATED); r[k].source = 0
  :: else -> r[k].state = DESCRIBING; r[k].head = m
  fi;
  r[k].is_small = 0
}

inline take_chunk(s, tag, chunk) {
  j = link[s].posted[tag] - 1;
  link[s].posted[tag] = 0;
  t[j].data = chunk;
  t[j].is_drained = 1;
  t[chunk].is_sent = 1;
  if :: tag == SPARE -> link[s].is_lent = 0 :: else fi
}

inline close(m) {
  if
  :: t[m].slot != NONE -> link[SENDER(m)].free_slots = link[SENDER(m)].free_slots | 1 << t[m].slot
  :: else
  fi
}

inline claim(m) {
  t[m].is_claimed = 1;
  t[m].is_synchronous = 0;
  t[m].is_asked_about = 0;
  t[m].is_known_matched = 0;
  t[m].listeners = 0;
  if :: t[m].slot != NONE -> link[SENDER(m)].in_slot[t[m].slot] = 0 :: else fi
}

inline open_transfer(m, s, is_long) {
  found = NONE;
#ifdef REUSE_SLOTS
  found = m % SLOTS;
#else
  for (i : 0 .. SLOTS - 1) {
    if :: found == NONE && !(link[s].taken_slots >> i & 1) -> found = i :: else fi
  }
#endif
  t[m].slot = found;
  t[m].is_synchronous = is_long || found == NONE;
  t[m].head = FLYING;
  if
  :: found != NONE ->
    link[s].taken_slots = link[s].taken_slots | 1 << found;
#ifdef PUSH_ALL
    t[m].is_pushed = 1;
#else
    t[m].is_pushed = link[s].pushed_slots == 0 && link[s].unconfirmed < CREDITS &&
                     (IS_FIRST(m) || t[(m + N - 1) % N].is_offered);
#endif
  :: else
  fi;
  if
  :: t[m].is_pushed ->
    t[m].is_synchronous = 0;
    link[s].pushed_slots = link[s].pushed_slots | 1 << found;
    link[s].unconfirmed++;
    t[m].is_offered = 1;
    wire[s]!OFFER, m, 0;
    wire[s]!CHUNK, m, found
  :: else
  fi
}

#define MAY_START(m) (t[m].head == UNSENT && (IS_FIRST(m) || \
  (t[(m + N - 1) % N].head != UNSENT && (!sends_block || HAS_RETURNED((m + N - 1) % N)))))
#define IS_FRONT(m) (IS_FIRST(m) || t[(m + N - 1) % N].head != FLYING)

/* All that happens to one transfer, at either end. */
proctype transfer(byte m, s) {
end:
  do
  /* The sender. */
  :: d_step { MAY_START(m) -> open_transfer(m, s, 0) }
  :: d_step { MAY_START(m) && s == 0 -> open_transfer(m, s, 1) }
  :: d_step {
       t[m].head != UNSENT && !t[m].is_offered && link[s].unconfirmed < CREDITS &&
           (IS_FIRST(m) || t[(m + N - 1) % N].is_offered) ->
       t[m].is_offered = 1;
       link[s].unconfirmed++;
       wire[s]!OFFER, m, 0
     }
  :: d_step {
       t[m].must_report && t[m].head == TAKEN && IS_HELD(m) ->
       t[m].must_report = 0;
       wire[s]!MATCHED, m, 0
     }

  /* The MPI matches the head. */
  :: d_step {
       t[m].head == FLYING && IS_FRONT(m) ->
       t[m].head = QUEUED;
       EACH(i) {
         if
         :: t[m].head == QUEUED && r[i].state == POSTED && COVERS(i, m) ->
           match(i, m)
         :: else
         fi
       }
       skip
     }

  /* The receiver fetches the chunks. */
  :: d_step {
       t[m].is_wanted && !t[m].is_started && (t[m].slot != NONE || !link[s].is_lent) ->
       t[m].is_started = 1;
       x = (t[m].slot != NONE -> t[m].slot : SPARE);
       if :: x == SPARE -> link[s].is_lent = 1 :: else fi;
       link[s].posted[x] = m + 1;
       if :: !t[m].is_pushed -> tell(s, SEND, m, x) :: else fi;
       if
       :: link[s].early[x] ->
         y = link[s].early[x] - 1;
         link[s].early[x] = 0;
         link[s].unexpected--;
         take_chunk(s, x, y)
       :: else
       fi
     }

  /* After a truncation it looks after every offer. */
#define IS_ORPHAN (is_watchful && t[m].is_described && !t[m].is_claimed)
#define IS_BOUNDED (t[m].is_pushed || !t[m].is_synchronous)
  :: d_step { IS_ORPHAN && IS_BOUNDED && !t[m].is_wanted -> t[m].is_wanted = 1 }
  :: d_step {
       IS_ORPHAN && !IS_BOUNDED && !t[m].is_asked_about ->
       t[m].is_asked_about = 1;
       tell(s, WHEN, m, 0)
     }
  :: d_step {
       IS_ORPHAN && t[m].is_known_matched && !IS_BOUNDED && SOME(OLD_LISTENER, m) && !t[m].is_wanted ->
       t[m].is_wanted = 1
     }
#ifdef DROP_ON_TIMEOUT
#define IS_LOST (t[m].head != QUEUED && !SOME(IS_LISTENER, m))
#else
#define IS_LOST (t[m].is_known_matched && !SOME(OLD_LISTENER, m))
#endif
  :: d_step {
       IS_ORPHAN && !IS_BOUNDED && IS_LOST && (t[m].is_drained || !t[m].is_wanted) ->
       claim(m);
       close(m);
       if :: !t[m].is_wanted -> tell(s, DROP, m, 0) :: else fi
     }
  od
}

proctype receive(byte k) {
end:
  do
  :: d_step { r[k].state == TRUNCATED -> r[k].state = COMPLETE; is_watchful = 1 }
  /* The head gives a slot by its length, or a serial number by its contents. */
#define NAMED(m) (t[m].slot != NONE -> link[SENDER(m)].in_slot[t[m].slot] : \
  (t[m].is_described && !t[m].is_claimed -> m + 1 : 0))
  :: d_step {
       r[k].state == DESCRIBING && NAMED(r[k].head) != 0 ->
       x = NAMED(r[k].head) - 1;
       r[k].offer = x;
       r[k].state = FETCHING;
       r[k].source = 0;
       claim(x);
       t[x].is_wanted = 1
     }
  :: d_step {
       r[k].state == FETCHING && t[r[k].offer].is_drained ->
       x = r[k].offer;
       assert(t[x].data == r[k].head);
       close(x);
       r[k].head = NONE;
       r[k].offer = NONE;
       r[k].state = COMPLETE
     }
  od
}

/* The channel between one sender and the receiver, and the readers at its two ends. */
proctype stream(byte s) {
end:
  do
#define HAS_ROOM (link[s].unexpected < CAPACITY)
#define IS_POSTED(tag) (link[s].posted[tag % (SLOTS + 1)] && wire[s]?[CHUNK, _, eval(tag % (SLOTS + 1))])
  :: d_step {
       nempty(wire[s]) && (HAS_ROOM || wire[s]?[NOTE, _, _] || IS_POSTED(0) || IS_POSTED(1) ||
                           IS_POSTED(2)) ->
       wire[s]?kind, y, x;
       if
       :: kind == NOTE -> has_note = 1
       :: kind == CHUNK && link[s].posted[x] -> take_chunk(s, x, y)
       :: kind == CHUNK && !link[s].posted[x] ->
         link[s].unexpected++;
         if :: link[s].early[x] == 0 -> link[s].early[x] = y + 1 :: else fi
       :: else -> link[s].unexpected++; unread[s]!kind, y
       fi
     }
  :: d_step {
       nempty(unread[s]) && (WANTS_OFFER(s) || candidate != NONE) ->
       unread[s]?kind, y;
       link[s].unexpected--;
       if
       :: kind == OFFER ->
         link[s].unreported++;
         t[y].is_described = 1;
         if
         :: t[y].slot != NONE && link[s].in_slot[t[y].slot] == 0 -> link[s].in_slot[t[y].slot] = y + 1
         :: else
         fi
       :: kind == MATCHED && !t[y].is_known_matched && !t[y].is_claimed ->
         t[y].is_known_matched = 1;
         EACH(i) { t[y].listeners = t[y].listeners | IS_LISTENER(i, y) << i }
         skip
       :: kind == UNMATCHED && y == candidate -> has_reply = 1
       :: else
       fi
     }
  :: d_step { link[s].unreported >= CREDITS && WANTS_OFFER(s) -> tell(s, CREDIT, 0, 0) }
  :: d_step {
       nempty(back[s]) && SOME(HELD_BY, s) ->
       back[s]?kind, y, x, slots, offers;
       link[s].taken_slots = link[s].taken_slots & ~slots;
       link[s].pushed_slots = link[s].pushed_slots & ~slots;
       link[s].unconfirmed = link[s].unconfirmed - offers;
       if
       :: kind == SEND && IS_HELD(y) -> t[y].is_answered = 1; wire[s]!CHUNK, y, x
       :: kind == DROP && IS_HELD(y) -> t[y].is_answered = 1; t[y].is_sent = 1
       :: kind == WHEN && IS_HELD(y) -> t[y].must_report = 1
       :: kind == IF -> wire[s]!(t[y].head == TAKEN -> MATCHED : UNMATCHED), y, 0
       :: else
       fi;
       if :: t[y].is_answered -> t[y].must_report = 0 :: else fi
     }
  od
}

inline first_queued(from) {
  found = NONE;
  EACH(i) {
    if
    :: found == NONE && t[i].head == QUEUED && (from == ANY || from == SENDER(i)) -> found = i
    :: else
    fi
  }
}

#define IS_CANDIDATE(m, head) (SENDER(m) == SENDER(head) && t[m].slot == NONE && \
  t[m].is_described && !t[m].is_claimed && !t[m].is_known_matched)

inline probe() {
  if
  :: t[probed].slot != NONE ->
    d_step { NAMED(probed) != 0 -> assert(NAMED(probed) == probed + 1); probed = NONE }
  :: else ->
    !SOME(IS_LISTENER, probed);
    do
    :: d_step {
         probed != NONE && candidate == NONE && SOME(IS_CANDIDATE, probed) ->
         EACH(i) { if :: candidate == NONE && IS_CANDIDATE(i, probed) -> candidate = i :: else fi };
#ifdef PROBE_BY_ORDER
         has_reply = 1
#else
         tell(SENDER(probed), IF, candidate, 0)
#endif
       }
    :: d_step { candidate != NONE && !IS_CANDIDATE(candidate, probed) -> candidate = NONE; has_reply = 0 }
    :: d_step {
         has_reply && IS_CANDIDATE(candidate, probed) ->
         assert(candidate == probed);
         candidate = NONE;
         has_reply = 0;
         probed = NONE
       }
    :: probed == NONE -> break
    od
  fi
}

#define IS_QUEUED(m, k) (t[m].head == QUEUED && COVERS(k, m))

/* Named receives come before wildcards, so that none takes a message that another needs. */
proctype receiver() {
  byte k = 0, named = 0;
  bit has_probed, is_wild;
  atomic { !sends_note || has_note -> sends_note = 0; has_note = 0 }
  do
  :: k < N ->
    atomic {
      if
      :: SECOND > 0 && !is_wild && named < FIRST -> named++
      :: SECOND > 0 && !is_wild && k - named < SECOND -> r[k].source = 1
      :: r[k].source = ANY; is_wild = 1; named = 0
      fi
    }
    if
    :: d_step { !has_probed && SOME(IS_QUEUED, k) -> has_probed = 1; first_queued(r[k].source); probed = found };
      probe()
    :: true
    fi;
    atomic {
      if :: r[k].is_small = 1 :: true fi;
      d_step {
        first_queued(r[k].source);
        r[k].state = POSTED;
        if
        :: found != NONE -> match(k, found)
        :: else
        fi
      }
      /* It may wait at once, unless the message has been cancelled. */
      if
      :: true -> r[k].state == COMPLETE || (r[k].state == POSTED && !SOME(CAN_COME, k))
      :: true
      fi;
      k++
    }
  :: else -> break
  od;
  atomic { has_finished = 1; has_probed = 0 }
}

#define HAS_NOT_RETURNED(m, unused) !HAS_RETURNED(m)
#define IS_STUCK(k, unused) (r[k].state != COMPLETE && r[k].state != POSTED)

init {
  byte m;
  atomic {
#ifdef SENDS_BLOCK /* Only that case, for a shorter search. */
    sends_block = 1;
#else
    if :: sends_block = 1 :: SECOND == 0 -> sends_note = 1 :: true fi;
#endif
    for (m : 0 .. N - 1) { run transfer(m, SENDER(m)); run receive(m) }
    run stream(0);
    run stream(1);
    run receiver();
    m = 0
  }
  /* A short message behind all the others, which the receiver takes first. */
  if :: sends_note -> atomic { t[FIRST - 1].head != UNSENT -> wire[0]!NOTE, 0, 0 } :: else fi;
  do
  /* A cancel succeeds for an unmatched head with payload. Its offer and chunks may still arrive. */
  :: d_step {
       !has_cancelled && t[0].head == QUEUED && t[0].slot != NONE && probed != 0 ->
       has_cancelled = 1;
       t[0].head = CANCELLED
     }
  :: timeout -> break
  od;
  assert(has_finished && !SOME(HAS_NOT_RETURNED, 0) && !SOME(IS_STUCK, 0))
}
