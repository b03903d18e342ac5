// The part of the MPI 5 standard ABI that the engine uses. The standard fixes these values.
#pragma once

#include <array>
#include <cstdint>

// NOLINTBEGIN(performance-no-int-to-ptr,readability-identifier-naming)

using MPI_Aint = std::intptr_t;
using MPI_Offset = std::int64_t;
using MPI_Count = std::int64_t;

using MPI_Comm = struct MPI_ABI_Comm*;
using MPI_Datatype = struct MPI_ABI_Datatype*;
using MPI_Errhandler = struct MPI_ABI_Errhandler*;
using MPI_File = struct MPI_ABI_File*;
using MPI_Group = struct MPI_ABI_Group*;
using MPI_Info = struct MPI_ABI_Info*;
using MPI_Message = struct MPI_ABI_Message*;
using MPI_Op = struct MPI_ABI_Op*;
using MPI_Request = struct MPI_ABI_Request*;
using MPI_Win = struct MPI_ABI_Win*;

struct MPI_Status {
  int MPI_SOURCE;
  int MPI_TAG;
  int MPI_ERROR;
  std::array<int, 5> opaque;
};

using MPI_Comm_copy_attr_function = int(MPI_Comm, int, void*, void*, void*, int*);
using MPI_Comm_delete_attr_function = int(MPI_Comm, int, void*, void*);
using MPI_Type_copy_attr_function = int(MPI_Datatype, int, void*, void*, void*, int*);
using MPI_Type_delete_attr_function = int(MPI_Datatype, int, void*, void*);
using MPI_Comm_errhandler_function = void(MPI_Comm*, int*, ...);
using MPI_Win_errhandler_function = void(MPI_Win*, int*, ...);
using MPI_User_function = void(void*, void*, int*, MPI_Datatype*);
using MPI_Grequest_query_function = int(void*, MPI_Status*);
using MPI_Grequest_free_function = int(void*);
using MPI_Grequest_cancel_function = int(void*, int);

#define MPI_OP_NULL (reinterpret_cast<MPI_Op>(0x20))
#define MPI_SUM (reinterpret_cast<MPI_Op>(0x21))
#define MPI_MAX (reinterpret_cast<MPI_Op>(0x23))
#define MPI_MIN (reinterpret_cast<MPI_Op>(0x22))
#define MPI_BOR (reinterpret_cast<MPI_Op>(0x29))
#define MPI_SUM (reinterpret_cast<MPI_Op>(0x21))
#define MPI_PROD (reinterpret_cast<MPI_Op>(0x24))
#define MPI_BAND (reinterpret_cast<MPI_Op>(0x28))
#define MPI_BXOR (reinterpret_cast<MPI_Op>(0x2a))
#define MPI_LAND (reinterpret_cast<MPI_Op>(0x30))
#define MPI_LOR (reinterpret_cast<MPI_Op>(0x31))
#define MPI_LXOR (reinterpret_cast<MPI_Op>(0x32))
#define MPI_MINLOC (reinterpret_cast<MPI_Op>(0x38))
#define MPI_MAXLOC (reinterpret_cast<MPI_Op>(0x39))
#define MPI_NO_OP (reinterpret_cast<MPI_Op>(0x3d))
#define MPI_COMM_NULL (reinterpret_cast<MPI_Comm>(0x100))
#define MPI_COMM_WORLD (reinterpret_cast<MPI_Comm>(0x101))
#define MPI_COMM_SELF (reinterpret_cast<MPI_Comm>(0x102))
#define MPI_GROUP_NULL (reinterpret_cast<MPI_Group>(0x108))
#define MPI_WIN_NULL (reinterpret_cast<MPI_Win>(0x110))
#define MPI_MESSAGE_NULL (reinterpret_cast<MPI_Message>(0x128))
#define MPI_FILE_NULL (reinterpret_cast<MPI_File>(0x118))
#define MPI_INFO_NULL (reinterpret_cast<MPI_Info>(0x130))
#define MPI_ERRORS_ARE_FATAL (reinterpret_cast<MPI_Errhandler>(0x141))
#define MPI_ERRORS_RETURN (reinterpret_cast<MPI_Errhandler>(0x143))
#define MPI_REQUEST_NULL (reinterpret_cast<MPI_Request>(0x180))
#define MPI_DATATYPE_NULL (reinterpret_cast<MPI_Datatype>(0x200))
#define MPI_PACKED (reinterpret_cast<MPI_Datatype>(0x207))
#define MPI_SHORT (reinterpret_cast<MPI_Datatype>(0x208))
#define MPI_INT (reinterpret_cast<MPI_Datatype>(0x209))
#define MPI_LONG (reinterpret_cast<MPI_Datatype>(0x20a))
#define MPI_LONG_LONG (reinterpret_cast<MPI_Datatype>(0x20b))
#define MPI_UNSIGNED (reinterpret_cast<MPI_Datatype>(0x20d))
#define MPI_UNSIGNED_LONG (reinterpret_cast<MPI_Datatype>(0x20e))
#define MPI_UNSIGNED_LONG_LONG (reinterpret_cast<MPI_Datatype>(0x20f))
#define MPI_FLOAT (reinterpret_cast<MPI_Datatype>(0x210))
#define MPI_C_FLOAT_COMPLEX (reinterpret_cast<MPI_Datatype>(0x212))
#define MPI_DOUBLE (reinterpret_cast<MPI_Datatype>(0x214))
#define MPI_C_DOUBLE_COMPLEX (reinterpret_cast<MPI_Datatype>(0x216))
#define MPI_LOGICAL (reinterpret_cast<MPI_Datatype>(0x218))
#define MPI_INTEGER (reinterpret_cast<MPI_Datatype>(0x219))
#define MPI_REAL (reinterpret_cast<MPI_Datatype>(0x21a))
#define MPI_COMPLEX (reinterpret_cast<MPI_Datatype>(0x21b))
#define MPI_DOUBLE_PRECISION (reinterpret_cast<MPI_Datatype>(0x21c))
#define MPI_DOUBLE_COMPLEX (reinterpret_cast<MPI_Datatype>(0x21d))
#define MPI_CHARACTER (reinterpret_cast<MPI_Datatype>(0x21e))
#define MPI_DOUBLE_INT (reinterpret_cast<MPI_Datatype>(0x229))
#define MPI_C_BOOL (reinterpret_cast<MPI_Datatype>(0x238))
#define MPI_INT8_T (reinterpret_cast<MPI_Datatype>(0x240))
#define MPI_UINT8_T (reinterpret_cast<MPI_Datatype>(0x241))
#define MPI_CHAR (reinterpret_cast<MPI_Datatype>(0x243))
#define MPI_UNSIGNED_CHAR (reinterpret_cast<MPI_Datatype>(0x245))
#define MPI_BYTE (reinterpret_cast<MPI_Datatype>(0x247))
#define MPI_INT32_T (reinterpret_cast<MPI_Datatype>(0x250))
#define MPI_UINT32_T (reinterpret_cast<MPI_Datatype>(0x251))
#define MPI_INT64_T (reinterpret_cast<MPI_Datatype>(0x258))
#define MPI_UINT64_T (reinterpret_cast<MPI_Datatype>(0x259))
#define MPI_INTEGER8 (reinterpret_cast<MPI_Datatype>(0x2d9))
#define MPI_REAL8 (reinterpret_cast<MPI_Datatype>(0x2da))
#define MPI_IN_PLACE (reinterpret_cast<void*>(0x1))
#define MPI_STATUS_IGNORE (static_cast<MPI_Status*>(nullptr))
#define MPI_STATUSES_IGNORE MPI_STATUS_IGNORE

inline constexpr int MPI_SUCCESS = 0;
inline constexpr int MPI_ERR_BUFFER = 1;
inline constexpr int MPI_ERR_COUNT = 2;
inline constexpr int MPI_ERR_TYPE = 3;
inline constexpr int MPI_ERR_TAG = 4;
inline constexpr int MPI_ERR_COMM = 5;
inline constexpr int MPI_ERR_RANK = 6;
inline constexpr int MPI_ERR_REQUEST = 7;
inline constexpr int MPI_ERR_ROOT = 8;
inline constexpr int MPI_ERR_OP = 10;
inline constexpr int MPI_ERR_TOPOLOGY = 11;
inline constexpr int MPI_ERR_ARG = 13;
inline constexpr int MPI_ERR_UNKNOWN = 14;
inline constexpr int MPI_ERR_TRUNCATE = 15;
inline constexpr int MPI_ERR_OTHER = 16;
inline constexpr int MPI_ERR_INTERN = 17;
inline constexpr int MPI_ERR_PENDING = 18;
inline constexpr int MPI_ERR_IN_STATUS = 19;
inline constexpr int MPI_ERR_IO = 35;
inline constexpr int MPI_ERR_NO_MEM = 39;
inline constexpr int MPI_ERR_NO_SPACE = 41;
inline constexpr int MPI_ERR_QUOTA = 44;
inline constexpr int MPI_ERR_RMA_ATTACH = 46;
inline constexpr int MPI_ERR_RMA_RANGE = 48;
inline constexpr int MPI_ERR_RMA_SYNC = 50;
inline constexpr int MPI_ERR_UNSUPPORTED_OPERATION = 55;
inline constexpr int MPI_ERR_WIN = 56;
inline constexpr int MPI_MODE_RDONLY = 16;
inline constexpr int MPI_MODE_SEQUENTIAL = 64;
inline constexpr int MPI_MODE_WRONLY = 256;
inline constexpr int MPI_MODE_NOSUCCEED = 16384;
inline constexpr MPI_Offset MPI_DISPLACEMENT_CURRENT = -1;
inline constexpr int MPI_SEEK_SET = 403;
inline constexpr int MPI_WIN_BASE = 601;
inline constexpr int MPI_WIN_SIZE = 603;
inline constexpr int MPI_WIN_CREATE_FLAVOR = 604;
inline constexpr int MPI_WIN_FLAVOR_DYNAMIC = 313;
inline constexpr int MPI_ANY_SOURCE = -1;
inline constexpr int MPI_ANY_TAG = -2;
inline constexpr int MPI_PROC_NULL = -3;
inline constexpr int MPI_ROOT = -4;
inline constexpr int MPI_UNDEFINED = -32766;
inline constexpr int MPI_THREAD_SINGLE = 0;
inline constexpr int MPI_THREAD_FUNNELED = 1024;
inline constexpr int MPI_THREAD_SERIALIZED = 2048;
inline constexpr int MPI_THREAD_MULTIPLE = 4096;
inline constexpr int MPI_ORDER_C = 12;
inline constexpr int MPI_ORDER_FORTRAN = 15;
inline constexpr int MPI_DISTRIBUTE_NONE = 16;
inline constexpr int MPI_DISTRIBUTE_BLOCK = 17;
inline constexpr int MPI_DISTRIBUTE_CYCLIC = 18;
inline constexpr int MPI_DISTRIBUTE_DFLT_DARG = 19;
inline constexpr int MPI_COMBINER_NAMED = 101;
inline constexpr int MPI_COMBINER_DUP = 102;
inline constexpr int MPI_COMBINER_CONTIGUOUS = 103;
inline constexpr int MPI_COMBINER_VECTOR = 104;
inline constexpr int MPI_COMBINER_HVECTOR = 105;
inline constexpr int MPI_COMBINER_INDEXED = 106;
inline constexpr int MPI_COMBINER_HINDEXED = 107;
inline constexpr int MPI_COMBINER_INDEXED_BLOCK = 108;
inline constexpr int MPI_COMBINER_HINDEXED_BLOCK = 109;
inline constexpr int MPI_COMBINER_STRUCT = 110;
inline constexpr int MPI_COMBINER_SUBARRAY = 111;
inline constexpr int MPI_COMBINER_DARRAY = 112;
inline constexpr int MPI_COMBINER_F90_REAL = 113;
inline constexpr int MPI_COMBINER_F90_COMPLEX = 114;
inline constexpr int MPI_COMBINER_F90_INTEGER = 115;
inline constexpr int MPI_COMBINER_RESIZED = 116;
inline constexpr int MPI_CART = 211;
inline constexpr int MPI_GRAPH = 212;
inline constexpr int MPI_DIST_GRAPH = 213;
inline constexpr int MPI_KEYVAL_INVALID = 0;
inline constexpr int MPI_TAG_UB = 501;
inline constexpr int MPI_MAX_DATAREP_STRING = 128;
inline constexpr int MPI_MAX_ERROR_STRING = 512;

// NOLINTEND(performance-no-int-to-ptr,readability-identifier-naming)
