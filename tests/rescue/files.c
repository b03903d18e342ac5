// File calls of 2 GiB or more that the ranks must coordinate to split.
#include "scenario.h"

enum {
  kWord = 8,
  kLargeWords = 2049 * MIB / kWord,
  kThirdWords = 700 * MIB / kWord,
  kRecord = 125
};

static MPI_File create_file(void) {
  MPI_File file;
  MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
  MPI_File_open(MPI_COMM_WORLD, "large.dat",
                MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
  MPI_File_set_view(file, 0, MPI_UINT64_T, MPI_UINT64_T, "native", MPI_INFO_NULL);
  return file;
}

static size_t size_of(MPI_Offset words) { return (size_t)words * kWord; }

static void require_pointer(MPI_File file, MPI_Offset words) {
  MPI_Offset position;
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_File_get_position_shared(file, &position);
  require(position == words, "wrong shared pointer");
  MPI_Barrier(MPI_COMM_WORLD);
}

// Between two small calls, which must keep their places.
static void ordered_round_trip(int words) {
  MPI_Status status;
  MPI_File file = create_file();
  unsigned char* data = filled_on(rank, size_of(words), rank);
  unsigned char* before = filled_on(rank, size_of(kRecord), 10 + rank);
  unsigned char* after = filled_on(rank, size_of(kRecord), 20 + rank);
  MPI_File_write_ordered(file, before, kRecord, MPI_UINT64_T, &status);
  MPI_File_write_ordered(file, data, words, MPI_UINT64_T, &status);
  verify_length(&status, size_of(words));
  MPI_File_write_ordered(file, after, kRecord, MPI_UINT64_T, &status);
  MPI_Offset total = words + 2 * kRecord;
  MPI_Allreduce(MPI_IN_PLACE, &total, 1, MPI_OFFSET, MPI_SUM, MPI_COMM_WORLD);
  require_pointer(file, total);

  MPI_File_seek_shared(file, 0, MPI_SEEK_SET);
  memset(data, 0, size_of(words));
  MPI_File_read_ordered(file, after, kRecord, MPI_UINT64_T, &status);
  MPI_File_read_ordered_begin(file, data, words, MPI_UINT64_T);
  MPI_File_read_ordered_end(file, data, &status);
  MPI_File_read_ordered(file, before, kRecord, MPI_UINT64_T, &status);
  verify(after, size_of(kRecord), 10 + rank);
  verify(data, size_of(words), rank);
  verify(before, size_of(kRecord), 20 + rank);
  require_pointer(file, total);
  MPI_File_close(&file);
}

static void ordered_by_one(void) { ordered_round_trip(rank == 1 ? kLargeWords : kRecord); }

// No rank reaches the limit.
static void ordered_by_all(void) { ordered_round_trip(kThirdWords); }

static void append(MPI_File file, const unsigned char* data, int words) {
  MPI_Status status;
  MPI_File_write_shared(file, data, words, MPI_UINT64_T, &status);
  verify_length(&status, size_of(words));
}

// Appends records until rank 1 says that its one large record is written.
static MPI_Offset append_meanwhile(MPI_File file) {
  MPI_Offset records = 0;
  MPI_Request large_record;
  const unsigned char* record = filled_on(rank, size_of(kRecord), 0);
  MPI_Ibarrier(MPI_COMM_WORLD, &large_record);
  for (int is_written = 0; !is_written; ++records) {
    append(file, record, kRecord);
    for (int i = 0; i < 1000 && !is_written; ++i) {
      MPI_Test(&large_record, &is_written, MPI_STATUS_IGNORE);
    }
  }
  return records;
}

static void verify_records(MPI_File file, MPI_Offset small_records, unsigned char* room) {
  MPI_Offset at = 0;
  const unsigned char* small = filled_on(rank, size_of(kRecord), 0);
  for (MPI_Offset record = 0; record <= small_records; ++record) {
    MPI_File_read_at(file, at, room, kRecord, MPI_UINT64_T, MPI_STATUS_IGNORE);
    if (memcmp(room, small, size_of(kRecord)) == 0) {
      at += kRecord;
      continue;
    }
    MPI_File_read_at(file, at, room, kLargeWords, MPI_UINT64_T, MPI_STATUS_IGNORE);
    verify(room, size_of(kLargeWords), 1);
    at += kLargeWords;
  }
  require(at == small_records * kRecord + kLargeWords, "the large record is missing");
}

static void shared(void) {
  MPI_File file = create_file();
  unsigned char* large = filled_on(1, size_of(kLargeWords), 1);
  MPI_Offset records = 0;
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 1) {
    MPI_Request written;
    append(file, large, kLargeWords);
    MPI_Ibarrier(MPI_COMM_WORLD, &written);
    MPI_Wait(&written, MPI_STATUS_IGNORE);
  } else {
    records = append_meanwhile(file);
  }
  MPI_Allreduce(MPI_IN_PLACE, &records, 1, MPI_OFFSET, MPI_SUM, MPI_COMM_WORLD);
  require_pointer(file, records * kRecord + kLargeWords);
  if (rank == 1) verify_records(file, records, large);
  MPI_File_close(&file);
}

static void round_trip(MPI_File file, int count, MPI_Datatype type, int appends) {
  MPI_Status status;
  const size_t size = size_of(kLargeWords);
  unsigned char* data = filled_on(rank, size, 0);
  if (appends) {
    MPI_File_write_shared(file, data, count, type, &status);
  } else {
    MPI_File_write_at(file, 0, data, count, type, &status);
  }
  verify_length(&status, size);
  memset(data, 0, size);
  MPI_File_read_at(file, 0, data, count, type, &status);
  verify_length(&status, size);
  verify(data, size, 0);
}

static void atomic(void) {
  MPI_File file = create_file();
  MPI_File_set_atomicity(file, 1);
  round_trip(file, kLargeWords, MPI_UINT64_T, 0);
  MPI_File_close(&file);
}

static void with_giant_etype(int appends) {
  MPI_Datatype type;
  MPI_Type_contiguous(kLargeWords, MPI_UINT64_T, &type);
  MPI_Type_commit(&type);
  MPI_File file = create_file();
  MPI_File_set_view(file, 0, type, type, "native", MPI_INFO_NULL);
  round_trip(file, 1, type, appends);
  MPI_File_close(&file);
  MPI_Type_free(&type);
}

static void giant_etype(void) { with_giant_etype(0); }
static void giant_etype_appended(void) { with_giant_etype(1); }

int main(int argc, char** argv) {
  static const struct Scenario scenarios[] = {
      {"ordered-by-one", 3, ordered_by_one},
      {"ordered-by-all", 3, ordered_by_all},
      {"shared", 3, shared},
      {"atomic", 1, atomic},
      {"giant-etype", 1, giant_etype},
      {"giant-etype-appended", 1, giant_etype_appended},
      {0},
  };
  return run_scenario(argc, argv, scenarios);
}
