// An error reaches the handler that it would reach bare, and callbacks may call MPI.
#include <stdint.h>

#include "flags.h"

// The world keeps its fatal handler.
static MPI_Comm comm_that_returns_errors(void) {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_dup(WORLD, &comm);
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  return comm;
}

static char small[8];
static char large[3 * kLimit];

static void truncated_beside_a_long_receive(void) {
  MPI_Comm comm = comm_that_returns_errors();
  MPI_Request request = MPI_REQUEST_NULL;
  make_a_keyval();
  if (rank == 0) {
    MPI_Irecv(large, sizeof large, MPI_BYTE, 1, 1, comm, &request);
    const int code = MPI_Recv(small, 4, MPI_BYTE, 1, 0, comm, MPI_STATUS_IGNORE);
    EXPECT(error_class(code) == MPI_ERR_TRUNCATE);
  } else {
    MPI_Send(small, sizeof small, MPI_BYTE, 0, 0, comm);
  }
  MPI_Barrier(comm);
  if (rank == 1) MPI_Send(large, sizeof large, MPI_BYTE, 0, 1, comm);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Comm_free(&comm);
}

static void truncated_in_a_long_sendrecv(void) {
  MPI_Comm comm = comm_that_returns_errors();
  if (rank == 0) {
    const int code = MPI_Sendrecv(large, sizeof large, MPI_BYTE, 1, 1, small, 4, MPI_BYTE, 1, 0,
                                  comm, MPI_STATUS_IGNORE);
    EXPECT(error_class(code) == MPI_ERR_TRUNCATE);
  } else {
    MPI_Send(small, sizeof small, MPI_BYTE, 0, 0, comm);
    MPI_Recv(large, sizeof large, MPI_BYTE, 0, 1, comm, MPI_STATUS_IGNORE);
  }
  MPI_Barrier(comm);
  MPI_Comm_free(&comm);
}

static void handle_with(MPI_Comm_errhandler_function* function) {
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_Comm_create_errhandler(function, &handler);
  MPI_Comm_set_errhandler(WORLD, handler);
  MPI_Errhandler_free(&handler);
}

// The other ranks may wait for ever for this one, so it says what it saw and ends the job.
static void name_the_class_and_leave(MPI_Comm* comm, int* code, ...) {
  (void)comm;
  if (error_class(*code) == MPI_ERR_BUFFER) raise_flag("MPI_ERR_BUFFER");
  _exit(EXIT_FAILURE);
}

// On 4 ranks. The sum that wrapped the displacements also made the root's allocation fail. The
// pieces are never touched.
static void null_buffer_with_wrapped_displacements(void) {
  enum { kPiece = 768 << 20 };
  int counts[4];
  int displacements[4];
  for (uint32_t i = 0; i < 4; ++i) {
    counts[i] = kPiece - 3;
    displacements[i] = (int)(i * kPiece);
  }
  handle_with(name_the_class_and_leave);
  MPI_Gatherv(calloc(kPiece, 1), counts[rank], MPI_CHAR, NULL, counts, displacements, MPI_CHAR, 0,
              WORLD);
}

static void abort_with_7(MPI_Comm* comm, int* code, ...) {
  (void)code;
  MPI_Abort(*comm, 7);
}

static void handler_aborts(void) {
  handle_with(abort_with_7);
  MPI_Send(small, 1, MPI_BYTE, ranks, 0, WORLD);
}

static int callbacks;

static void look_around(MPI_Comm* comm, int* code, ...) {
  char text[MPI_MAX_ERROR_STRING];
  int number = 0;
  int* bound = NULL;
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Error_string(*code, text, &number);
  MPI_Comm_get_attr(*comm, MPI_TAG_UB, &bound, &number);
  MPI_Comm_group(*comm, &group);
  MPI_Group_free(&group);
  ++callbacks;
}

// Once before any message was split, once after, and once for a split message.
static void handler_calls_mpi(void) {
  handle_with(look_around);
  MPI_Send(small, 1, MPI_BYTE, ranks, 0, WORLD);
  rank == 0 ? send_filled(3 * kLimit, 1, 1, 0) : receive_filled(3 * kLimit, 1, 0, 0);
  MPI_Send(small, 1, MPI_BYTE, ranks, 0, WORLD);
  if (rank == 0) send_filled(3 * kLimit, 1, 1, 0);
  if (rank == 1) MPI_Recv(large, 2 * kLimit, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
  EXPECT(callbacks == 2 + rank);
}

static int query(void* type, MPI_Status* status) {
  ++callbacks;
  MPI_Status_set_cancelled(status, 0);
  return MPI_Status_set_elements(status, *(MPI_Datatype*)type, 2);
}

static int release(void* type) {
  ++callbacks;
  return MPI_Type_free(type);
}

static int refuse_to_cancel(void* type, int is_complete) {
  (void)type;
  (void)is_complete;
  return MPI_SUCCESS;
}

// Alone, and then in one Waitall with a split message.
static void generalized_request_calls_mpi(void) {
  for (int count = 1; count <= 2; ++count) {
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Request requests[2];
    MPI_Type_contiguous(2, MPI_INT, &type);
    MPI_Type_commit(&type);
    MPI_Grequest_start(query, release, refuse_to_cancel, &type, &requests[0]);
    if (count == 2 && rank == 0) requests[1] = start_filled(sizeof large, 1, 1, 0);
    if (count == 2 && rank == 1)
      MPI_Irecv(large, sizeof large, MPI_BYTE, 0, 0, WORLD, &requests[1]);
    MPI_Grequest_complete(requests[0]);
    callbacks = 0;
    wait_for_all(count, requests);
    EXPECT(callbacks >= 2 && type == MPI_DATATYPE_NULL);
  }
  EXPECT(rank == 0 || holds(large, sizeof large, 1));
}

int main(int argc, char** argv) {
  const struct Scenario scenarios[] = {SCENARIO(truncated_beside_a_long_receive),
                                       SCENARIO(truncated_in_a_long_sendrecv),
                                       SCENARIO(null_buffer_with_wrapped_displacements),
                                       SCENARIO(handler_aborts),
                                       SCENARIO(handler_calls_mpi),
                                       SCENARIO(generalized_request_calls_mpi)};
  start();
  const int status = RUN(argv[argc - 1], scenarios);
  MPI_Finalize();
  return status;
}
