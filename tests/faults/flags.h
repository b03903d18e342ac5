// Lets ranks wait for each other outside MPI, through files in the folder that they run in.
#pragma once

#include <fcntl.h>
#include <time.h>

#include "../harmless/scenario.h"

enum { kLimit = 4096, kPatience = 30 };

static inline void raise_flag(const char* name) { close(creat(name, 0600)); }

static inline int is_raised(const char* name) { return access(name, F_OK) == 0; }

static inline void await_flag(const char* name) {
  for (const time_t begun = time(NULL); !is_raised(name); usleep(1000)) {
    if (time(NULL) - begun > kPatience) fail(__LINE__, name);
  }
}

// Gives a fault time to happen. No test needs this to pass.
static inline void linger_in_mpi(void) {
  for (int i = 0, found = 0; i < 200; ++i, usleep(1000)) {
    MPI_Iprobe(MPI_ANY_SOURCE, 32767, WORLD, &found, MPI_STATUS_IGNORE);
  }
}

// Most libraries do, and from then on any MPI call might run code of the program's.
static inline void make_a_keyval(void) {
  int keyval = 0;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &keyval, NULL);
}

// Some transports need both ends in MPI for the first messages between them.
static inline void connect_all(void) {
  int* words = calloc(2 * (size_t)ranks, sizeof(int));
  for (int i = 0; i < 40; ++i) MPI_Alltoall(words, 1, MPI_INT, words + ranks, 1, MPI_INT, WORLD);
  free(words);
}

static inline void send_filled(int size, int seed, int to, int tag) {
  char* data = filled(size, seed);
  EXPECT(MPI_Send(data, size, MPI_BYTE, to, tag, WORLD) == MPI_SUCCESS);
  free(data);
}

static inline MPI_Request start_filled(int size, int seed, int to, int tag) {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Isend(filled(size, seed), size, MPI_BYTE, to, tag, WORLD, &request);
  return request;
}

static inline void receive_filled(int size, int seed, int from, int tag) {
  const int room = size + 2 * kLimit;
  char* data = calloc(room, 1);
  MPI_Status status;
  int count = 0;
  EXPECT(MPI_Recv(data, room, MPI_BYTE, from, tag, WORLD, &status) == MPI_SUCCESS);
  MPI_Get_count(&status, MPI_BYTE, &count);
  EXPECT(count == size && holds(data, size, seed));
  free(data);
}

static inline void wait_for_all(int count, MPI_Request* requests) {
  MPI_Status* statuses = calloc(count, sizeof(MPI_Status));
  EXPECT(MPI_Waitall(count, requests, statuses) == MPI_SUCCESS);
  free(statuses);
}
