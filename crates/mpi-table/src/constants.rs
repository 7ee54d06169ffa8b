//! The values in MPICH's `mpi.h`.

pub const VERSION: (i32, i32) = (4, 0);

pub const COMM_NULL: u32 = 0x0400_0000;
pub const COMM_WORLD: u32 = 0x4400_0000;
pub const COMM_SELF: u32 = 0x4400_0001;
pub const GROUP_NULL: u32 = 0x0800_0000;
pub const GROUP_EMPTY: u32 = 0x4800_0000;
pub const DATATYPE_NULL: u32 = 0x0c00_0000;
pub const ERRHANDLER_NULL: u32 = 0x1400_0000;
pub const ERRORS_ARE_FATAL: u32 = 0x5400_0000;
pub const ERRORS_RETURN: u32 = 0x5400_0001;
pub const ERRORS_ABORT: u32 = 0x5400_0003;
pub const OP_NULL: u32 = 0x1800_0000;
/// `MPI_MAX`. The other operations follow it.
pub const FIRST_OP: u32 = 0x5800_0001;
pub const INFO_NULL: u32 = 0x1c00_0000;
pub const INFO_ENV: u32 = 0x5c00_0001;
pub const KEYVAL_INVALID: u32 = 0x2400_0000;
pub const REQUEST_NULL: u32 = 0x2c00_0000;
pub const MESSAGE_NULL: u32 = 0x2c00_0000;
pub const MESSAGE_NO_PROC: u32 = 0x6c00_0000;

pub const TAG_UB: u32 = 0x6440_0001;
pub const HOST: u32 = 0x6440_0003;
pub const IO: u32 = 0x6440_0005;
pub const WTIME_IS_GLOBAL: u32 = 0x6440_0007;
pub const UNIVERSE_SIZE: u32 = 0x6440_0009;
pub const LASTUSEDCODE: u32 = 0x6440_000b;
pub const APPNUM: u32 = 0x6440_000d;

pub const PROC_NULL: i32 = -1;
pub const ANY_SOURCE: i32 = -2;
pub const ANY_TAG: i32 = -1;
pub const UNDEFINED: i32 = -32766;
pub const IN_PLACE: u64 = u64::MAX;
pub const STATUS_IGNORE: u64 = 1;
pub const BSEND_OVERHEAD: u64 = 96;
pub const ERR_LASTCODE: i32 = 0x3fff_ffff;

pub const IDENT: i32 = 0;
pub const CONGRUENT: i32 = 1;
pub const SIMILAR: i32 = 2;
pub const UNEQUAL: i32 = 3;
pub const CART: i32 = 2;
pub const COMM_TYPE_SHARED: i32 = 1;
pub const THREAD_SINGLE: i32 = 0;
pub const THREAD_SERIALIZED: i32 = 2;

pub const MAX_PROCESSOR_NAME: usize = 128;
pub const MAX_LIBRARY_VERSION_STRING: usize = 8192;
pub const MAX_ERROR_STRING: usize = 512;
pub const MAX_OBJECT_NAME: usize = 128;
pub const MAX_INFO_KEY: usize = 255;
pub const MAX_INFO_VAL: usize = 1024;

pub const ORDER_C: i32 = 56;
pub const ORDER_FORTRAN: i32 = 57;
pub const DISTRIBUTE_BLOCK: i32 = 121;
pub const DISTRIBUTE_CYCLIC: i32 = 122;
pub const DISTRIBUTE_NONE: i32 = 123;
pub const DISTRIBUTE_DFLT_DARG: i32 = -49767;
pub const TYPECLASS_REAL: i32 = 1;
pub const TYPECLASS_INTEGER: i32 = 2;
pub const TYPECLASS_COMPLEX: i32 = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Combiner {
    Named = 1,
    Dup = 2,
    Contiguous = 3,
    Vector = 4,
    Hvector = 6,
    Indexed = 7,
    Hindexed = 9,
    IndexedBlock = 10,
    Struct = 12,
    Subarray = 13,
    Darray = 14,
    Resized = 18,
    HindexedBlock = 19,
}
