# Broadcasts the given number of bytes, as a vector of doubles or, with "serialized", as an object.
library(Rmpi)
arguments <- commandArgs(trailingOnly = TRUE)
count <- as.numeric(arguments[1]) / 8
values <- rep(if (mpi.comm.rank(0) == 0) 0.5 else 0, count)
if (length(arguments) > 1) {
  received <- mpi.bcast.Robj(values, comm = 0)
  if (mpi.comm.rank(0) != 0) values <- received
} else {
  values <- mpi.bcast(values, type = 2, comm = 0)
}
stopifnot(sum(values) == count / 2)
mpi.quit()
