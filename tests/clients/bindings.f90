! One program for the three Fortran bindings: -DMPIF_H, -DUSE_MPI or -DUSE_MPI_F08. Three ranks.
#ifdef USE_MPI_F08
#define HANDLE(kind) type(kind)
#define STATUS(name) type(MPI_Status) :: name
#define STATUSES(name, n) type(MPI_Status) :: name(n)
#define FIELD(status, field) status%field
#define NTH(statuses, i) statuses(i)
#else
#define HANDLE(kind) integer
#define STATUS(name) integer :: name(MPI_STATUS_SIZE)
#define STATUSES(name, n) integer :: name(MPI_STATUS_SIZE, n)
#define FIELD(status, field) status(field)
#define NTH(statuses, i) statuses(:, i)
#endif

program bindings
#if defined(USE_MPI_F08)
  use mpi_f08
#elif defined(USE_MPI)
  use mpi
#endif
  implicit none
#ifdef MPIF_H
  include 'mpif.h'
#endif
  integer, parameter :: ranks = 3, n = 5000
  integer, parameter :: counts(ranks) = [n, 3, 2 * n], starts(ranks) = [2 * n + 3, 0, 3]
  integer :: rank, left, right, error

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  left = modulo(rank - 1, ranks)
  right = modulo(rank + 1, ranks)
  call wildcards_and_statuses()
  call types_freed_while_pending()
  call persistent_requests()
  call in_place()
  call irregular_collectives()
  call one_sided()
  if (rank == 0) print '(a)', 'verified'
  call MPI_Finalize(error)

contains

  function pattern(seed, length)
    integer, intent(in) :: seed, length
    integer :: pattern(length), i
    pattern = [(100000 * seed + i, i = 1, length)]
  end function

  ! Every rank's pattern, laid out by counts and starts.
  function pieces()
    integer :: pieces(sum(counts)), i
    do i = 1, ranks
      pieces(starts(i) + 1:starts(i) + counts(i)) = pattern(i - 1, counts(i))
    end do
  end function

  subroutine require(condition, what)
    logical, intent(in) :: condition
    character(*), intent(in) :: what
    if (condition) return
    print '(a, i0, 2a)', 'rank ', rank, ': wrong ', what
    call MPI_Abort(MPI_COMM_WORLD, 1, error)
  end subroutine

  subroutine require_status(status, source, tag, length)
    STATUS(status)
    integer, intent(in) :: source, tag, length
    integer :: received
    call MPI_Get_count(status, MPI_INTEGER, received, error)
    call require(FIELD(status, MPI_SOURCE) == source .and. FIELD(status, MPI_TAG) == tag, 'envelope')
    call require(received == length, 'count')
  end subroutine

  subroutine wildcards_and_statuses()
    STATUS(status)
    integer :: values(2 * n)
    values = pattern(rank, 2 * n)
    if (rank == 0) call MPI_Send(values, n, MPI_INTEGER, 1, 7, MPI_COMM_WORLD, error)
    if (rank == 1) then
      call MPI_Probe(0, MPI_ANY_TAG, MPI_COMM_WORLD, status, error)
      call require_status(status, 0, 7, n)
      call MPI_Recv(values, 2 * n, MPI_INTEGER, MPI_ANY_SOURCE, 7, MPI_COMM_WORLD, status, error)
      call require_status(status, 0, 7, n)
      call require(all(values(:n) == pattern(0, n)), 'Recv')
    end if
    values = pattern(rank, 2 * n)
    call MPI_Sendrecv_replace(values, 2 * n, MPI_INTEGER, right, 8, left, 8, MPI_COMM_WORLD, &
                              MPI_STATUS_IGNORE, error)
    call require(all(values == pattern(left, 2 * n)), 'Sendrecv_replace')
  end subroutine

  subroutine types_freed_while_pending()
    HANDLE(MPI_Datatype) :: strided
    HANDLE(MPI_Request) :: requests(2)
    STATUSES(statuses, 2)
    integer, asynchronous :: sent(2 * n), received(n)
    sent = pattern(rank, 2 * n)
    call MPI_Type_vector(n, 1, 2, MPI_INTEGER, strided, error)
    call MPI_Type_commit(strided, error)
    call MPI_Isend(sent, 1, strided, right, 1, MPI_COMM_WORLD, requests(1), error)
    call MPI_Type_free(strided, error)
    call MPI_Barrier(MPI_COMM_WORLD, error)
    call MPI_Irecv(received, n, MPI_INTEGER, left, 1, MPI_COMM_WORLD, requests(2), error)
    call MPI_Waitall(2, requests, statuses, error)
    call require_status(NTH(statuses, 2), left, 1, n)
    call require(all(received == sent(::2) + 100000 * (left - rank)), 'Isend')
    call require(requests(1) == MPI_REQUEST_NULL, 'request')

#ifdef USE_MPI_F08
    ! Here the binding itself makes a datatype for the section, and frees it at once.
    if (MPI_SUBARRAYS_SUPPORTED) then
      call MPI_Isend(sent(2::2), n, MPI_INTEGER, right, 2, MPI_COMM_WORLD, requests(1))
      call MPI_Irecv(sent(1::2), n, MPI_INTEGER, left, 2, MPI_COMM_WORLD, requests(2))
      call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
      call require(all(sent(1::2) == sent(2::2) + 100000 * (left - rank)), 'array section')
    end if
#endif
  end subroutine

  subroutine persistent_requests()
    HANDLE(MPI_Request) :: requests(2)
    integer, asynchronous :: sent(n), received(n)
    integer :: round
    call MPI_Send_init(sent, n, MPI_INTEGER, right, 3, MPI_COMM_WORLD, requests(1), error)
    call MPI_Recv_init(received, n, MPI_INTEGER, left, 3, MPI_COMM_WORLD, requests(2), error)
    do round = 1, 2
      sent = pattern(rank + round, n)
      call MPI_Startall(2, requests, error)
      call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)
      call require(all(received == pattern(left + round, n)), 'Startall')
    end do
    call MPI_Request_free(requests(1), error)
    call MPI_Request_free(requests(2), error)
  end subroutine

  subroutine in_place()
    integer :: values(sum(counts))
    double precision :: best(2, n)
    values(:n) = pattern(rank, n)
    call MPI_Allreduce(MPI_IN_PLACE, values, n, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
    call require(all(values(:n) == 3 * pattern(1, n)), 'Allreduce')

    best(1, :) = pattern(modulo(rank + 1, ranks), n)
    best(2, :) = rank
    call MPI_Allreduce(MPI_IN_PLACE, best, n, MPI_2DOUBLE_PRECISION, MPI_MAXLOC, MPI_COMM_WORLD, &
                       error)
    call require(all(best(1, :) == pattern(2, n)) .and. all(best(2, :) == 1), 'MAXLOC')

    values = 0
    values(starts(rank + 1) + 1:starts(rank + 1) + counts(rank + 1)) = pattern(rank, counts(rank + 1))
    call MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_INTEGER, values, counts, starts, MPI_INTEGER, &
                        MPI_COMM_WORLD, error)
    call require(all(values == pieces()), 'Allgatherv')
  end subroutine

  subroutine irregular_collectives()
    HANDLE(MPI_Request) :: request
    integer, asynchronous :: everything(sum(counts)), mine(2 * n), thrice(6 * n)
    integer, asynchronous :: due(ranks), due_starts(ranks)
    integer :: length, i
    length = counts(rank + 1)
    everything = merge(pieces(), 0, rank == 1)
    call MPI_Scatterv(everything, counts, starts, MPI_INTEGER, mine, length, MPI_INTEGER, 1, &
                      MPI_COMM_WORLD, error)
    call require(all(mine(:length) == pattern(rank, length)), 'Scatterv')

    call MPI_Igatherv(mine, length, MPI_INTEGER, everything, counts, starts, MPI_INTEGER, 2, &
                      MPI_COMM_WORLD, request, error)
    call MPI_Wait(request, MPI_STATUS_IGNORE, error)
    if (rank == 2) call require(all(everything == pieces()), 'Igatherv')

    everything = pieces()
    due = length
    due_starts = [0, length, 2 * length]
    call MPI_Ialltoallv(everything, counts, starts, MPI_INTEGER, thrice, due, due_starts, &
                        MPI_INTEGER, MPI_COMM_WORLD, request, error)
    call MPI_Wait(request, MPI_STATUS_IGNORE, error)
    call require(all(thrice(:3 * length) == [(pattern(rank, length), i = 1, ranks)]), 'Ialltoallv')
  end subroutine

  subroutine one_sided()
    HANDLE(MPI_Win) :: window
    integer, asynchronous :: exposed(n), sent(n)
    integer(MPI_ADDRESS_KIND), parameter :: bytes = 4 * n, origin = 0
    exposed = 0
    sent = pattern(rank, n)
    call MPI_Win_create(exposed, bytes, 4, MPI_INFO_NULL, MPI_COMM_WORLD, window, error)
    call MPI_Win_fence(0, window, error)
    call MPI_Put(sent, n, MPI_INTEGER, right, origin, n, MPI_INTEGER, window, error)
    call MPI_Win_fence(0, window, error)
    call require(all(exposed == pattern(left, n)), 'Put')
    call MPI_Win_free(window, error)
  end subroutine
end program
