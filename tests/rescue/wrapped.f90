! Gathers 3 x 1025 MiB of bytes with displacements that were summed in a default integer.
program wrapped
  use, intrinsic :: iso_fortran_env, only: int64
  implicit none
  include 'mpif.h'
  integer, parameter :: ranks = 3, piece = 1025 * 2**20, words = piece / 8
  integer :: counts(ranks), displacements(ranks), rank, error, i, j
  integer(int64), allocatable :: mine(:), gathered(:, :)

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  counts = piece
  displacements(1) = 0
  do i = 2, ranks
    displacements(i) = displacements(i - 1) + counts(i - 1)
  end do

  allocate (mine(words), gathered(words, merge(ranks, 1, rank == 0)))
  do j = 1, words
    mine(j) = rank * words + j
  end do
  call MPI_Gatherv(mine, piece, MPI_BYTE, gathered, counts, displacements, MPI_BYTE, 0, &
                   MPI_COMM_WORLD, error)
  if (rank == 0) then
    do i = 1, ranks
      do j = 1, words
        if (gathered(j, i) /= (i - 1) * words + j) error stop 'wrong data'
      end do
    end do
    print '(a)', 'gatherv: verified'
  end if
  call MPI_Finalize(error)
end program
