// A file that all ranks share, which the C++ library fills and reads back.
#pragma once

#include <array>
#include <fstream>

#include "buffer.h"

inline constexpr const char* kPath = "ranks.dat";

inline constexpr std::array kWays{"#",           "#_at",           "#_all",    "#_at_all",
                                  "i#",          "i#_at",          "i#_all",   "i#_at_all",
                                  "#_all_begin", "#_at_all_begin", "#_shared", "i#_shared",
                                  "#_ordered",   "#_ordered_begin"};

inline bool has(const std::string& way, const char* part) {
  return way.find(part) != std::string::npos;
}

inline Stream file_contents() {
  std::ostringstream contents;
  contents << std::ifstream(kPath, std::ios::binary).rdbuf();
  return contents.str();
}

// Starts as `contents`, and is open on all ranks.
class File {
 public:
  // With "enable", the ranks of ROMIO's collective writes always wait for each other.
  File(const Comm& comm, const Stream& contents, const char* buffering = "automatic",
       int mode = MPI_MODE_RDWR)
      : comm_(comm) {
    MPI_Barrier(comm);
    if (comm.rank == 0) {
      std::ofstream(kPath, std::ios::binary) << contents;
    }
    MPI_Barrier(comm);
    MPI_Info hints = MPI_INFO_NULL;
    MPI_Info_create(&hints);
    MPI_Info_set(hints, "romio_cb_write", buffering);
    MPI_File_open(comm, kPath, mode, hints, &handle);
    MPI_Info_free(&hints);
  }

  // `way` is the name of a call, with # for its verb.
  Count access(std::string way, const char* verb, Count offset, Buffer& buffer, Random& random) {
    const bool explicit_offset = has(way, "_at");
    const bool shared = has(way, "_shared") || has(way, "_ordered");
    const bool nonblocking = way[0] == 'i';
    const std::string name = "File_" + way.replace(way.find('#'), 1, verb);
    MPI_Status status;
    MPI_Request request = MPI_REQUEST_NULL;
    if (!explicit_offset && !shared) {
      MPI_File_seek(handle, offset, MPI_SEEK_SET);
    }
    call(either_width(random, name),
         (explicit_offset ? Arguments{handle, offset} : Arguments{handle}) + buffer.arguments() +
             Arguments{nonblocking ? Word(&request) : Word(&status)});
    if (nonblocking) {
      MPI_Wait(&request, &status);
    } else if (name.ends_with("_begin")) {
      call(name.substr(0, name.rfind('_')) + "_end", {handle, buffer.data(), &status});
    }
    return bytes_in(status);
  }

  [[nodiscard]] Count position() const {
    MPI_Offset offset = 0;
    MPI_File_get_position(handle, &offset);
    return offset;
  }

  Stream close() {
    MPI_File_close(&handle);
    MPI_Barrier(comm_);
    return file_contents();
  }

  MPI_File handle = MPI_FILE_NULL;

 private:
  const Comm& comm_;
};
