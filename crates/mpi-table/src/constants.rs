//! The named integers and addresses in each ABI's `mpi.h`.

use crate::{Abi, classes};

pub const VERSION: (i32, i32) = (4, 1);
pub const UNDEFINED: i32 = -32766;
pub const ERR_LASTCODE: i32 = 0x3fff_ffff;
/// Stands where an ABI lacks a constant.
pub(crate) const ABSENT: i64 = i64::MIN;
/// For a value that means nothing in its own ABI, but would in MPICH's.
const INVALID: i64 = -32767;

/// A name without `MPI_`, and its value in each ABI.
pub type Constant = (&'static str, [i64; 3]);

macro_rules! families {
    ($($family:ident: $type:ty { $($name:ident [$own:expr, $standard:expr, $open:expr])* })*) => {
        $($(pub const $name: $type = $own as i64 as $type;)*)*

        /// The constants that one parameter may have.
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Family { Class, $($family),* }

        impl Family {
            pub const ALL: &[Self] = &[Self::Class, $(Self::$family),*];

            pub fn constants(self) -> &'static [Constant] {
                match self {
                    Self::Class => classes::CLASSES,
                    $(Self::$family => &[$((stringify!($name), [$own, $standard, $open])),*],)*
                }
            }
        }
    };
}

families! {
    Rank: i32 {
        PROC_NULL [-1, -3, -2]
        ANY_SOURCE [-2, -1, -1]
        ROOT [-3, -4, -4]
    }
    Tag: i32 {
        ANY_TAG [-1, -2, -1]
    }
    Likeness: i32 {
        IDENT [0, 201, 0]
        CONGRUENT [1, 202, 1]
        SIMILAR [2, 203, 2]
        UNEQUAL [3, 204, 3]
    }
    Topology: i32 {
        GRAPH [1, 212, 2]
        CART [2, 211, 1]
        DIST_GRAPH [3, 213, 3]
    }
    SplitType: i32 {
        COMM_TYPE_SHARED [1, 221, 0]
        COMM_TYPE_HW_GUIDED [2, 223, ABSENT]
        COMM_TYPE_HW_UNGUIDED [3, 222, ABSENT]
        COMM_TYPE_RESOURCE_GUIDED [4, 224, ABSENT]
    }
    ThreadLevel: i32 {
        THREAD_SINGLE [0, 0, 0]
        THREAD_FUNNELED [1, 1024, 1]
        THREAD_SERIALIZED [2, 2048, 2]
        THREAD_MULTIPLE [3, 4096, 3]
    }
    Order: i32 {
        ORDER_C [56, 12, 0]
        ORDER_FORTRAN [57, 15, 1]
    }
    Distribution: i32 {
        DISTRIBUTE_BLOCK [121, 17, 0]
        DISTRIBUTE_CYCLIC [122, 18, 1]
        DISTRIBUTE_NONE [123, 16, 2]
    }
    BlockLength: i32 {
        DISTRIBUTE_DFLT_DARG [-49767, 19, -1]
    }
    TypeClass: i32 {
        TYPECLASS_REAL [1, 193, 2]
        TYPECLASS_INTEGER [2, 192, 1]
        TYPECLASS_COMPLEX [3, 194, 3]
    }
    Combiner: i32 {
        COMBINER_NAMED [1, 101, 0]
        COMBINER_DUP [2, 102, 1]
        COMBINER_CONTIGUOUS [3, 103, 2]
        COMBINER_VECTOR [4, 104, 3]
        COMBINER_HVECTOR [6, 105, 5]
        COMBINER_INDEXED [7, 106, 6]
        COMBINER_HINDEXED [9, 107, 8]
        COMBINER_INDEXED_BLOCK [10, 108, 9]
        COMBINER_STRUCT [12, 110, 11]
        COMBINER_SUBARRAY [13, 111, 12]
        COMBINER_DARRAY [14, 112, 13]
        COMBINER_F90_REAL [15, 113, 14]
        COMBINER_F90_COMPLEX [16, 114, 15]
        COMBINER_F90_INTEGER [17, 115, 16]
        COMBINER_RESIZED [18, 116, 17]
        COMBINER_HINDEXED_BLOCK [19, 109, 18]
        COMBINER_VALUE_INDEX [20, 117, ABSENT]
    }
    Lock: i32 {
        LOCK_EXCLUSIVE [234, 301, 1]
        LOCK_SHARED [235, 302, 2]
    }
    Flavor: i32 {
        WIN_FLAVOR_CREATE [1, 311, 1]
        WIN_FLAVOR_ALLOCATE [2, 312, 2]
        WIN_FLAVOR_DYNAMIC [3, 313, 3]
        WIN_FLAVOR_SHARED [4, 314, 4]
    }
    Model: i32 {
        WIN_SEPARATE [1, 322, 1]
        WIN_UNIFIED [2, 321, 0]
    }
    Whence: i32 {
        SEEK_SET [600, 403, 600]
        SEEK_CUR [602, 401, 602]
        SEEK_END [604, 402, 604]
    }
    Assertion: i32 {
        MODE_NOCHECK [1024, 1024, 1]
        MODE_NOSTORE [2048, 8192, 8]
        MODE_NOPUT [4096, 4096, 4]
        MODE_NOPRECEDE [8192, 2048, 2]
        MODE_NOSUCCEED [16384, 16384, 16]
    }
    Access: i32 {
        MODE_CREATE [1, 2, 1]
        MODE_RDONLY [2, 16, 2]
        MODE_WRONLY [4, 256, 4]
        MODE_RDWR [8, 32, 8]
        MODE_DELETE_ON_CLOSE [16, 4, 16]
        MODE_UNIQUE_OPEN [32, 128, 32]
        MODE_EXCL [64, 8, 64]
        MODE_APPEND [128, 1, 128]
        MODE_SEQUENTIAL [256, 64, 256]
    }
    Keyval: u32 {
        KEYVAL_INVALID [0x2400_0000, 0, -1]
        TAG_UB [0x6440_0001, 501, 0]
        HOST [0x6440_0003, 503, 1]
        IO [0x6440_0005, 502, 2]
        WTIME_IS_GLOBAL [0x6440_0007, 504, 3]
        UNIVERSE_SIZE [0x6440_0009, 507, 6]
        LASTUSEDCODE [0x6440_000b, 506, 5]
        APPNUM [0x6440_000d, 505, 4]
        WIN_BASE [0x6600_0001, 601, 7]
        WIN_SIZE [0x6600_0003, 603, 8]
        WIN_DISP_UNIT [0x6600_0005, 602, 9]
        WIN_CREATE_FLAVOR [0x6600_0007, 604, 10]
        WIN_MODEL [0x6600_0009, 605, 11]
    }
    Displacement: i64 {
        DISPLACEMENT_CURRENT [-54278278, -1, -54278278]
    }
    Address: u64 {
        IN_PLACE [-1, 1, 1]
        BUFFER_AUTOMATIC [-2, 2, ABSENT]
    }
    Status: u64 {
        STATUS_IGNORE [1, 0, 0]
    }
    // MPICH has variables for these, which our library fills in.
    Weights: u64 {
        UNWEIGHTED [2, 10, 2]
        WEIGHTS_EMPTY [3, 11, 3]
    }
}

macro_rules! limits {
    ($($name:ident $values:tt)*) => {
        $(pub const $name: [usize; 3] = $values;)*
        pub const LIMITS: &[Constant] = &[$((stringify!($name), $values)),*];
    };
}

limits! {
    MAX_PROCESSOR_NAME [128, 256, 256]
    MAX_LIBRARY_VERSION_STRING [8192, 8192, 256]
    MAX_ERROR_STRING [512, 512, 256]
    MAX_OBJECT_NAME [128, 128, 64]
    MAX_INFO_KEY [255, 256, 36]
    MAX_INFO_VAL [1024, 1024, 256]
    MAX_DATAREP_STRING [128, 128, 128]
    MAX_PORT_NAME [256, 1024, 1024]
    BSEND_OVERHEAD [96, 512, 128]
}

impl Family {
    pub(crate) const fn is_wide(self) -> bool {
        matches!(self, Self::Displacement | Self::Address | Self::Status | Self::Weights)
    }

    /// A value of one ABI's as another's. What is not named stays as it is.
    pub fn translate(self, value: i64, from: Abi, to: Abi) -> i64 {
        let value = if self.is_wide() { value } else { (value as i32).into() };
        let pairs = self.constants().iter().map(|row| (row.1[from as usize], row.1[to as usize]));
        if matches!(self, Self::Assertion | Self::Access) {
            let (known, flags) = pairs.fold((0, 0), |(known, flags), (theirs, ours)| {
                (known | theirs, if value & theirs == 0 { flags } else { flags | ours })
            });
            return if value & !known == 0 { flags } else { INVALID };
        }
        match pairs.clone().find(|pair| pair.0 == value) {
            Some((_, ABSENT)) => self.translate(classes::ERR_OTHER.into(), from, to),
            Some((_, translated)) => translated,
            None if to == Abi::Mpich && pairs.clone().any(|pair| pair.1 == value) => INVALID,
            None => value,
        }
    }
}
