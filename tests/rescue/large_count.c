// MPI 4's large-count calls. On an MPI 3 library, Sluice declares and supplies them.
#include "scenario.h"

#if MPI_VERSION < 4
#include <sluice/large_count.h>
#endif

static void send_and_bcast(void) {
  const MPI_Count length = 2 * GIB + 12345;
  unsigned char* data = filled_on(0, length, 1);
  if (rank == 0) {
    MPI_Send_c(data, length, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
  } else {
    MPI_Status status;
    MPI_Count count;
    MPI_Probe(0, 0, MPI_COMM_WORLD, &status);
    MPI_Get_count_c(&status, MPI_BYTE, &count);
    require(count == length, "wrong count in the status");
    MPI_Recv_c(data, count, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    verify(data, length, 1);
    fill(data, length, 2);
  }
  MPI_Bcast_c(data, length, MPI_BYTE, 1, MPI_COMM_WORLD);
  verify(data, length, 2);
}

// The displacements were summed in 32 bits and then widened, as NumPy's int32 does.
static void sign_extended_gatherv(void) {
  const MPI_Count piece = 1025 * MIB;
  const MPI_Count counts[] = {piece, piece, piece};
  const MPI_Aint displacements[] = {0, piece, (int32_t)(2 * piece)};
  unsigned char* all = allocate(3 * piece);
  MPI_Gatherv_c(filled_on(rank, piece, rank), piece, MPI_BYTE, all, counts, displacements, MPI_BYTE,
                0, MPI_COMM_WORLD);
  if (rank == 0) verify_pieces(all, piece, 3);
}

// Rows of 3 bytes, dealt out five at a time to two processes. The rows outnumber an int.
static void darray(void) {
  const MPI_Count sizes[] = {4 * GIB + 3, 3};
  const int distributions[] = {MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_NONE};
  const int arguments[] = {5, MPI_DISTRIBUTE_DFLT_DARG};
  const int grid[] = {2, 1};
  MPI_Datatype type;
  MPI_Type_create_darray_c(2, rank, 2, sizes, distributions, arguments, grid, MPI_ORDER_C, MPI_BYTE,
                           &type);
  const MPI_Count rows = sizes[0] / 10 * 5 + (rank == 0 ? 5 : 4);
  MPI_Count size;
  MPI_Count first;
  MPI_Count extent;
  MPI_Type_size_c(type, &size);
  require(size == 3 * rows, "wrong size");
  MPI_Type_get_extent_c(type, &first, &extent);
  require(first == 0 && extent == 3 * sizes[0], "wrong extent");
  MPI_Type_get_true_extent_c(type, &first, &extent);
  require(first == (rank == 0 ? 0 : 15), "wrong first byte");
  require(first + extent == 3 * (sizes[0] - (rank == 0 ? 4 : 0)), "wrong last byte");
  MPI_Type_free(&type);
}

static void contents(void) {
  MPI_Datatype vector;
  MPI_Type_vector(2, 3, 4, MPI_INT, &vector);
  MPI_Count lengths[4];
  int combiner;
  MPI_Type_get_envelope_c(vector, &lengths[0], &lengths[1], &lengths[2], &lengths[3], &combiner);
  require(combiner == MPI_COMBINER_VECTOR && lengths[0] == 3 && lengths[2] == 0 && lengths[3] == 1,
          "wrong envelope");
  int integers[3];
  MPI_Datatype old;
  MPI_Type_get_contents_c(vector, 3, 0, 0, 1, integers, NULL, NULL, &old);
  require(integers[0] == 2 && integers[2] == 4 && old == MPI_INT, "wrong contents");
  MPI_Type_free(&vector);

  // Programs that build such a type for themselves on MPI 3 expect this shape.
  MPI_Datatype row;
  MPI_Datatype parts[2];
  MPI_Aint offsets[2];
  MPI_Count size;
  MPI_Type_contiguous_c(2 * GIB + 5, MPI_SHORT, &row);
  MPI_Type_get_envelope_c(row, &lengths[0], &lengths[1], &lengths[2], &lengths[3], &combiner);
  require(combiner == MPI_COMBINER_STRUCT && lengths[3] == 2, "not a struct of two");
  MPI_Type_get_contents_c(row, 3, 2, 0, 2, integers, offsets, NULL, parts);
  MPI_Type_size_c(parts[1], &size);
  require(offsets[1] == 4 * GIB - 2 && size == 12, "wrong remainder");
}

static void queries(void) {
  MPI_Win window;
  int* own;
  MPI_Win_allocate_shared_c(12, 4, MPI_INFO_NULL, MPI_COMM_WORLD, &own, &window);
  MPI_Aint size;
  MPI_Aint unit;
  int* found;
  MPI_Win_shared_query_c(window, rank, &size, &unit, &found);
  require(size == 12 && unit == 4 && found == own, "wrong segment");
  MPI_Win_free(&window);

  MPI_File file;
  MPI_Count extent;
  MPI_File_open(MPI_COMM_SELF, "extent", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                MPI_INFO_NULL, &file);
  MPI_File_get_type_extent_c(file, MPI_DOUBLE, &extent);
  require(extent == sizeof(double), "wrong extent in the file");
  MPI_File_close(&file);
}

static void external(void) {
  const MPI_Count length = 2 * GIB + 12345;
  unsigned char* data = filled_on(0, length, 3);
  unsigned char* packed = allocate(length);
  MPI_Count size;
  MPI_Count position = 0;
  MPI_Pack_external_size_c("external32", length, MPI_BYTE, &size);
  require(size == length, "wrong packed size");
  MPI_Pack_external_c("external32", data, length, MPI_BYTE, packed, size, &position);
  require(position == length, "wrong position");
  memset(data, 0, length);
  position = 0;
  MPI_Unpack_external_c("external32", packed, size, &position, data, length, MPI_BYTE);
  verify(data, length, 3);
}

int main(int argc, char** argv) {
  static const struct Scenario scenarios[] = {
      {"send-and-bcast", 2, send_and_bcast},
      {"sign-extended-gatherv", 3, sign_extended_gatherv},
      {"darray", 2, darray},
      {"contents", 1, contents},
      {"queries", 1, queries},
      {"external", 1, external},
      {0},
  };
  return run_scenario(argc, argv, scenarios);
}
