//! The error classes.

use crate::constants::{ABSENT, Constant};

macro_rules! classes {
    ($($name:ident [$own:literal, $standard:expr, $open:expr] $meaning:literal)*) => {
        $(pub const $name: i32 = $own;)*
        pub(crate) const CLASSES: &[Constant] = &[$((stringify!($name), [$own, $standard, $open])),*];

        /// A class's name, and what it means.
        pub fn describe(class: i32) -> Option<(&'static str, &'static str)> {
            match class {
                $($own => Some((concat!("MPI_", stringify!($name)), $meaning)),)*
                _ => None,
            }
        }
    };
}

classes! {
    SUCCESS [0, 0, 0] "no error"
    ERR_BUFFER [1, 1, 1] "a bad buffer"
    ERR_COUNT [2, 2, 2] "a bad count"
    ERR_TYPE [3, 3, 3] "a bad datatype"
    ERR_TAG [4, 4, 4] "a bad tag"
    ERR_COMM [5, 5, 5] "a bad communicator"
    ERR_RANK [6, 6, 6] "a bad rank"
    ERR_ROOT [7, 8, 8] "a bad root"
    ERR_GROUP [8, 9, 9] "a bad group"
    ERR_OP [9, 10, 10] "a bad operation"
    ERR_TOPOLOGY [10, 11, 11] "a bad topology"
    ERR_DIMS [11, 12, 12] "bad dimensions"
    ERR_ARG [12, 13, 13] "a bad argument"
    ERR_UNKNOWN [13, 14, 14] "an unknown error"
    ERR_TRUNCATE [14, 15, 15] "the message was truncated"
    ERR_OTHER [15, 16, 16] "an error of no other class"
    ERR_INTERN [16, 17, 17] "an error inside MPI"
    ERR_IN_STATUS [17, 19, 18] "the statuses hold the errors"
    ERR_PENDING [18, 18, 19] "the request is still pending"
    ERR_REQUEST [19, 7, 7] "a bad request"
    ERR_ACCESS [20, 20, 20] "no permission"
    ERR_AMODE [21, 21, 21] "a bad mode of access"
    ERR_BAD_FILE [22, 23, 23] "a bad file name"
    ERR_CONVERSION [23, 25, 25] "a conversion failed"
    ERR_DUP_DATAREP [24, 27, 27] "the representation exists already"
    ERR_FILE_EXISTS [25, 28, 28] "the file exists"
    ERR_FILE_IN_USE [26, 29, 29] "the file is in use"
    ERR_FILE [27, 30, 30] "a bad file handle"
    ERR_INFO [28, 34, 34] "a bad info object"
    ERR_INFO_KEY [29, 31, 31] "a bad info key"
    ERR_INFO_VALUE [30, 33, 33] "a bad info value"
    ERR_INFO_NOKEY [31, 32, 32] "no such info key"
    ERR_IO [32, 35, 35] "input or output failed"
    ERR_NAME [33, 38, 38] "no such service name"
    ERR_NO_MEM [34, 39, 39] "out of memory"
    ERR_NOT_SAME [35, 40, 40] "the ranks' arguments differ"
    ERR_NO_SPACE [36, 41, 41] "out of space"
    ERR_NO_SUCH_FILE [37, 42, 42] "no such file"
    ERR_PORT [38, 43, 43] "a bad port"
    ERR_QUOTA [39, 44, 44] "over the quota"
    ERR_READ_ONLY [40, 45, 45] "the file is read-only"
    ERR_SERVICE [41, 51, 48] "a bad service name"
    ERR_SPAWN [42, 53, 50] "spawning failed"
    ERR_UNSUPPORTED_DATAREP [43, 54, 51] "an unsupported representation"
    ERR_UNSUPPORTED_OPERATION [44, 55, 52] "an unsupported operation"
    ERR_WIN [45, 56, 53] "a bad window"
    ERR_BASE [46, 24, 24] "a bad base address"
    ERR_LOCKTYPE [47, 37, 37] "a bad kind of lock"
    ERR_KEYVAL [48, 36, 36] "a bad attribute key"
    ERR_RMA_CONFLICT [49, 47, 46] "conflicting accesses to a window"
    ERR_RMA_SYNC [50, 50, 47] "wrong synchronisation of a window"
    ERR_SIZE [51, 52, 49] "a bad size"
    ERR_DISP [52, 26, 26] "a bad displacement"
    ERR_ASSERT [53, 22, 22] "a bad assertion"
    ERR_RMA_RANGE [55, 48, 68] "the access is outside the window"
    ERR_RMA_ATTACH [56, 46, 69] "the memory cannot be attached"
    ERR_RMA_SHARED [57, 49, 71] "the memory cannot be shared"
    ERR_RMA_FLAVOR [58, 57, 70] "the wrong flavour of window"
    ERR_SESSION [75, 60, ABSENT] "a bad session"
    ERR_PROC_ABORTED [76, 58, ABSENT] "a process has aborted"
    ERR_VALUE_TOO_LARGE [77, 59, ABSENT] "the value is too large"
    ERR_ERRHANDLER [80, 61, ABSENT] "a bad error handler"
}
