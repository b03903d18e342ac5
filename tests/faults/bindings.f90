! What Fortran's bindings do round the C calls: they convert arrays, free them when they take a
! request for complete, and make handlers in ways of their own. On 3 ranks.
#ifdef USE_MPI_F08
#define HANDLE(kind) type(kind)
#else
#define HANDLE(kind) integer
#endif

module scenarios
#ifdef USE_MPI_F08
  use mpi_f08
#ifdef EXTENSIONS
  use mpi_f08_ext
#endif
#endif
  implicit none
#ifndef USE_MPI_F08
  include 'mpif.h'
#endif
  integer, parameter :: ranks = 3, long = 50000
  integer :: rank, ierror, errors = 0
  integer, asynchronous :: sent(ranks * long), got(ranks * long)
  integer :: due(ranks * long)
  HANDLE(MPI_Request) :: request

contains

  subroutine expect(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    if (holds) return
    write (0, *) 'WRONG on rank', rank, what
    error stop
  end subroutine

  subroutine count_error(comm, code)
    HANDLE(MPI_Comm) :: comm
    integer :: code
    errors = errors + 1
  end subroutine

  ! The sender of the truncated message must still return, and the next must be whole.
  subroutine handler_sees_truncation()
    HANDLE(MPI_Errhandler) :: handler
    call MPI_Comm_create_errhandler(count_error, handler, ierror)
    call MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler, ierror)
    call prepare()
    if (rank == 0) then
      call MPI_Send(got, size(got), MPI_INTEGER, 1, 0, MPI_COMM_WORLD, ierror)
    else if (rank == 1) then
      call MPI_Recv(got, 100, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, ierror)
      call expect(errors == 1, 'the handler ran once')
    end if
    call MPI_Barrier(MPI_COMM_WORLD, ierror)
    if (rank == 0) then
      call MPI_Send(sent, size(sent), MPI_INTEGER, 1, 0, MPI_COMM_WORLD, ierror)
    else if (rank == 1) then
      call MPI_Recv(got, size(got), MPI_INTEGER, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, ierror)
      call expect(all(got == sent - 1), 'the next message')
    end if
  end subroutine

  subroutine prepare()
    integer :: i
    sent = [(ranks * i + rank, i = 1, size(sent))]
    got = 0
  end subroutine

  ! LEFT_OUT names the calls that fail without Sluice.
  logical function is_wanted(name)
    character(*), intent(in) :: name
    character(400) :: names
    call get_environment_variable('LEFT_OUT', names)
    is_wanted = index(names, name // ' ') == 0
  end function

  ! The ranks start in turn, so that the first ones' requests cannot be complete at once.
  subroutine take_turn()
    integer :: token
    if (rank == 0) return
    call MPI_Recv(token, 1, MPI_INTEGER, rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, ierror)
  end subroutine

  subroutine finish(name)
    character(*), intent(in) :: name
    if (rank < ranks - 1) call MPI_Send(rank, 1, MPI_INTEGER, rank + 1, 0, MPI_COMM_WORLD, ierror)
    call MPI_Wait(request, MPI_STATUS_IGNORE, ierror)
    call expect(all(got == due), name)
    call prepare()
  end subroutine

  subroutine start_twice(name)
    character(*), intent(in) :: name
    integer :: turn
    do turn = 1, 2
      call MPI_Start(request, ierror)
      call MPI_Wait(request, MPI_STATUS_IGNORE, ierror)
      call expect(all(got == due), name)
      call prepare()
    end do
    call MPI_Request_free(request, ierror)
  end subroutine

  ! Each rank sends `counts(rank + 1)` items to every other.
  subroutine collectives(counts)
    integer, intent(in) :: counts(ranks)
    integer, asynchronous :: own(ranks), places(ranks), bytes(ranks), sides(2)
    integer(MPI_ADDRESS_KIND), asynchronous :: wide(2)
    HANDLE(MPI_Datatype), asynchronous :: types(ranks)
    integer :: beside(2)
    HANDLE(MPI_Datatype) :: item
    HANDLE(MPI_Comm) :: world, ring

    world = MPI_COMM_WORLD
    beside = [modulo(rank - 1, ranks), modulo(rank + 1, ranks)]
    call MPI_Dist_graph_create_adjacent(world, 2, beside, [1, 1], 2, beside, [1, 1], &
                                        MPI_INFO_NULL, .false., ring, ierror)
    call MPI_Type_contiguous(1, MPI_INTEGER, item, ierror)
    call MPI_Type_commit(item, ierror)
    types = item
    own = counts(rank + 1)
    sides = counts(beside + 1)
    places = [2 * long, 0, long]
    bytes = 4 * places
    wide = bytes(1:2)
    call prepare()

#define BLOCKING(name) call name(ARGUMENTS, ierror); due = got; call prepare()
#define NONBLOCKING(name) if (is_wanted('name')) then; call take_turn(); call name(ARGUMENTS, request, ierror); call finish('name'); end if
#ifdef HAS_PERSISTENT
#define PERSISTENT(name) if (is_wanted('name')) then; call name(ARGUMENTS, MPI_INFO_NULL, request, ierror); call start_twice('name'); end if
#else
#define PERSISTENT(name)
#endif

#define ARGUMENTS sent, own, bytes, types, got, counts, bytes, types, world
    BLOCKING(MPI_Alltoallw)
    NONBLOCKING(MPI_Ialltoallw)
    PERSISTENT(MPI_Alltoallw_init)
#undef ARGUMENTS

#define ARGUMENTS sent, own, places, item, got, counts, places, item, world
    BLOCKING(MPI_Alltoallv)
    NONBLOCKING(MPI_Ialltoallv)
    PERSISTENT(MPI_Alltoallv_init)
#undef ARGUMENTS

#define ARGUMENTS sent, own(1), item, got, counts, places, item, world
    BLOCKING(MPI_Allgatherv)
    NONBLOCKING(MPI_Iallgatherv)
    PERSISTENT(MPI_Allgatherv_init)
#undef ARGUMENTS

#define ARGUMENTS sent, own(1), item, got, counts, places, item, 1, world
    BLOCKING(MPI_Gatherv)
    NONBLOCKING(MPI_Igatherv)
    PERSISTENT(MPI_Gatherv_init)
#undef ARGUMENTS

#define ARGUMENTS sent, counts, places, item, got, own(1), item, 1, world
    BLOCKING(MPI_Scatterv)
    NONBLOCKING(MPI_Iscatterv)
    PERSISTENT(MPI_Scatterv_init)
#undef ARGUMENTS

#define ARGUMENTS sent, got, counts, MPI_INTEGER, MPI_SUM, world
    BLOCKING(MPI_Reduce_scatter)
    NONBLOCKING(MPI_Ireduce_scatter)
    PERSISTENT(MPI_Reduce_scatter_init)
#undef ARGUMENTS

#define ARGUMENTS sent, own, wide, types, got, sides, wide, types, ring
    BLOCKING(MPI_Neighbor_alltoallw)
    NONBLOCKING(MPI_Ineighbor_alltoallw)
    PERSISTENT(MPI_Neighbor_alltoallw_init)
#undef ARGUMENTS

#define ARGUMENTS sent, own, places, item, got, sides, places, item, ring
    BLOCKING(MPI_Neighbor_alltoallv)
    NONBLOCKING(MPI_Ineighbor_alltoallv)
    PERSISTENT(MPI_Neighbor_alltoallv_init)
#undef ARGUMENTS

#define ARGUMENTS sent, own(1), item, got, sides, places, item, ring
    BLOCKING(MPI_Neighbor_allgatherv)
    NONBLOCKING(MPI_Ineighbor_allgatherv)
    PERSISTENT(MPI_Neighbor_allgatherv_init)
#undef ARGUMENTS

    call MPI_Type_free(item, ierror)
    call MPI_Comm_free(ring, ierror)
  end subroutine
end module

program bindings
  use scenarios
  implicit none
  character(40) :: name
  call get_command_argument(1, name)
  call MPI_Init(ierror)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)
  select case (name)
  case ('handler_sees_truncation')
    call handler_sees_truncation()
  case ('collectives')
    call collectives([long, 1, 1])
    call collectives([long, long, long])
  case default
    error stop
  end select
  if (rank == 0) write (*, '(a)') 'finished'
  call MPI_Finalize(ierror)
end program
