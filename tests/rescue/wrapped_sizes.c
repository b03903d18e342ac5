// Programs whose ints wrap elsewhere than in the count of a message.
#include "scenario.h"

static const size_t kLength = 2 * GIB + 12344;  // Negative as an int.
static const int kWrapped = (int)(2 * GIB + 12344);

// The memory behind a wrapped size, of which $SHORT makes the last MiB missing.
static unsigned char* memory(size_t size) { return allocate(size - (getenv("SHORT") ? MIB : 0)); }

static void require_size(MPI_Datatype type, size_t size) {
  MPI_Count given;
  MPI_Type_size_x(type, &given);
  require((size_t)given == size, "wrong size");
}

static void constructors(void) {
  const int blocks[] = {1, kWrapped}, places[] = {-1, 0}, zero = 0;
  const MPI_Aint offsets[] = {-1, 0};
  const MPI_Datatype bytes[] = {MPI_BYTE, MPI_BYTE};
  const int way = MPI_DISTRIBUTE_BLOCK, length = MPI_DISTRIBUTE_DFLT_DARG, ranks = 2;
  MPI_Datatype types[10];
  MPI_Type_contiguous(kWrapped, MPI_BYTE, &types[0]);
  MPI_Type_vector(kWrapped, 1, 2, MPI_BYTE, &types[1]);
  MPI_Type_create_hvector(1, kWrapped, 0, MPI_BYTE, &types[2]);
  MPI_Type_create_indexed_block(1, kWrapped, places, MPI_BYTE, &types[3]);
  MPI_Type_create_hindexed_block(1, kWrapped, offsets, MPI_BYTE, &types[4]);
  MPI_Type_create_subarray(1, &kWrapped, &kWrapped, &zero, MPI_ORDER_C, MPI_BYTE, &types[5]);
  MPI_Type_create_darray(2, 1, 1, &kWrapped, &way, &length, &ranks, MPI_ORDER_C, MPI_SHORT,
                         &types[6]);
  MPI_Type_indexed(2, blocks, places, MPI_BYTE, &types[7]);
  MPI_Type_create_hindexed(2, blocks, offsets, MPI_BYTE, &types[8]);
  MPI_Type_create_struct(2, blocks, offsets, bytes, &types[9]);
  for (int i = 0; i < 10; ++i) require_size(types[i], kLength + (i >= 7));
}

static void bcast_of_type(void) {
  MPI_Datatype type;
  MPI_Type_contiguous(kWrapped, MPI_BYTE, &type);
  MPI_Type_commit(&type);
  unsigned char* data = memory(kLength);
  if (rank == 0 && !getenv("SHORT")) fill(data, kLength, 1);
  MPI_Bcast(data, 1, type, 0, MPI_COMM_WORLD);
  verify(data, kLength, 1);
}

static void touch_end(unsigned char* data) {
  require(data != NULL, "no memory");
  fill(data + kLength - 1000, 1000, 1);
}

static void alloc_mem(void) {
  unsigned char* data = NULL;
  MPI_Alloc_mem(kWrapped, MPI_INFO_NULL, &data);
  touch_end(data);
  MPI_Free_mem(data);
}

static void require_window_size(MPI_Win window) {
  MPI_Aint* size;
  int found;
  MPI_Win_get_attr(window, MPI_WIN_SIZE, &size, &found);
  require(found && (size_t)*size == kLength, "wrong size");
}

static void win_allocate(void) {
  unsigned char* data = NULL;
  MPI_Win window;
  MPI_Win_allocate(rank == 0 ? kWrapped : 0, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &data, &window);
  if (rank == 0) require_window_size(window), touch_end(data);
  MPI_Win_free(&window);
}

static void win_create(void) {
  MPI_Win window;
  MPI_Win_create(memory(kLength), kWrapped, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  require_window_size(window);
  MPI_Win_free(&window);
}

static void win_attach(void) {
  MPI_Win window;
  unsigned char* data = memory(kLength);
  MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Win_attach(window, data, kWrapped);
  MPI_Win_detach(window, data);
  MPI_Win_free(&window);
}

static void buffer_attach(void) {
  void* given = memory(kLength);
  void* returned;
  int size;
  MPI_Buffer_attach(given, kWrapped);
  MPI_Bsend(&rank, 1, MPI_INT, 0, 0, MPI_COMM_SELF);
  MPI_Recv(&size, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
  MPI_Buffer_detach(&returned, &size);
  require(returned == given && size == kWrapped, "another buffer came back");
}

// Only rank 1 has a large window.
static void target_displacement(void) {
  const size_t size = rank == 0 ? 8 : kLength + 8 - (getenv("SHORT") ? 4 : 0);
  unsigned char* data = allocate(size);
  const int64_t one = 1;
  int64_t before = 0;
  MPI_Win window;
  MPI_Win_create(data, (MPI_Aint)size, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Win_fence(0, window);
  if (rank == 0) MPI_Put(&one, 1, MPI_INT64_T, 1, kWrapped, 1, MPI_INT64_T, window);
  MPI_Win_fence(0, window);
  if (rank == 0) MPI_Fetch_and_op(&one, &before, MPI_INT64_T, 1, kWrapped, MPI_SUM, window);
  MPI_Win_fence(0, window);
  require(rank == 0 ? before == 1 : *(int64_t*)(data + kLength) == 2, "wrong data");
  MPI_Win_free(&window);
}

// The size is negative from the start, and the position passes 2^31 between the two items.
static void pack(void) {
  enum { kItem = 8000 };
  unsigned char *packed = memory(kLength), *item = allocate(kItem);
  const int start = INT32_MAX - 4003;
  int position = start;
  for (int i = 0; i < 2; ++i) {
    fill(item, kItem, i);
    MPI_Pack(item, kItem / 8, MPI_DOUBLE, packed, kWrapped, &position, MPI_COMM_WORLD);
  }
  require((unsigned)position == start + 2U * kItem, "wrong position");
  position = start;
  for (int i = 0; i < 2; ++i) {
    MPI_Unpack(packed, kWrapped, &position, item, kItem / 8, MPI_DOUBLE, MPI_COMM_WORLD);
    verify(item, kItem, i);
  }
}

static void pack_external(void) {
  unsigned char* packed = memory(kLength);
  const int sent = 0x01020304;
  int got = 0;
  MPI_Aint position = kWrapped - 4;
  MPI_Pack_external("external32", &sent, 1, MPI_INT, packed, kWrapped, &position);
  require(packed[kLength - 1] == 4, "wrong place");
  position = kWrapped - 4;
  MPI_Unpack_external("external32", packed, kWrapped, &position, &got, 1, MPI_INT);
  require(got == sent, "wrong data");
}

// Prints the class of each result. Seeking backwards is legal.
static void file_offsets(void) {
  MPI_File file;
  MPI_File_open(MPI_COMM_SELF, "file", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
  MPI_File_seek(file, 8, MPI_SEEK_SET);
  const int errors[] = {
      MPI_File_seek(file, -4, MPI_SEEK_CUR),
      MPI_File_seek(file, kWrapped, MPI_SEEK_SET),
      MPI_File_read_at(file, kWrapped, &rank, 1, MPI_INT, MPI_STATUS_IGNORE),
      MPI_File_set_size(file, kWrapped),
  };
  for (int i = 0; i < 4; ++i) {
    int class;
    MPI_Error_class(errors[i], &class);
    printf("class %d\n", class);
  }
  MPI_File_close(&file);
}

// A status stands in for the probe of a message, whose length is asked for twice.
static void count_overflows(void) {
  MPI_Status status;
  int count;
  MPI_Status_set_elements_x(&status, MPI_BYTE, 7);
  MPI_Get_count(&status, MPI_INT, &count);
  require(count == MPI_UNDEFINED, "a part of an item was counted");
  MPI_Status_set_elements_x(&status, MPI_BYTE, (MPI_Count)kLength);
  for (volatile int i = 0; i < 2; ++i) MPI_Get_count(&status, MPI_BYTE, &count);
  require(count == MPI_UNDEFINED, "the count wrapped");
  MPI_Get_elements(&status, MPI_BYTE, &count);
  require(count == MPI_UNDEFINED, "the number of elements wrapped");
}

// The buffer is long enough for MPI_UNDEFINED as an unsigned count, so no guard would object.
static void probe_and_receive(void) {
  unsigned char* data = allocate(4 * GIB);
  MPI_Status status;
  int count;
  if (rank == 0) {
    MPI_Send(data, (int)(kLength / 8), MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
    return;
  }
  MPI_Probe(0, 0, MPI_COMM_WORLD, &status);
  MPI_Get_count(&status, MPI_BYTE, &count);
  MPI_Recv(data, count, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char** argv) {
  static const struct Scenario scenarios[] = {
      {"constructors", 1, constructors},
      {"bcast-of-type", 2, bcast_of_type},
      {"alloc-mem", 1, alloc_mem},
      {"win-allocate", 2, win_allocate},
      {"win-create", 2, win_create},
      {"win-attach", 2, win_attach},
      {"buffer-attach", 1, buffer_attach},
      {"target-displacement", 2, target_displacement},
      {"pack", 1, pack},
      {"pack-external", 1, pack_external},
      {"file-offsets", 1, file_offsets},
      {"count-overflows", 2, count_overflows},
      {"probe-and-receive", 2, probe_and_receive},
      {0},
  };
  return run_scenario(argc, argv, scenarios);
}
