//! MPICH's error classes.

macro_rules! classes {
    ($($name:ident $code:literal $meaning:literal)*) => {
        $(pub const $name: i32 = $code;)*

        /// A class's name, and what it means.
        pub fn describe(class: i32) -> Option<(&'static str, &'static str)> {
            match class {
                $($code => Some((concat!("MPI_", stringify!($name)), $meaning)),)*
                _ => None,
            }
        }
    };
}

classes! {
    SUCCESS 0 "no error"
    ERR_BUFFER 1 "a bad buffer"
    ERR_COUNT 2 "a bad count"
    ERR_TYPE 3 "a bad datatype"
    ERR_TAG 4 "a bad tag"
    ERR_COMM 5 "a bad communicator"
    ERR_RANK 6 "a bad rank"
    ERR_ROOT 7 "a bad root"
    ERR_GROUP 8 "a bad group"
    ERR_OP 9 "a bad operation"
    ERR_TOPOLOGY 10 "a bad topology"
    ERR_DIMS 11 "bad dimensions"
    ERR_ARG 12 "a bad argument"
    ERR_UNKNOWN 13 "an unknown error"
    ERR_TRUNCATE 14 "the message was truncated"
    ERR_OTHER 15 "an error of no other class"
    ERR_INTERN 16 "an error inside MPI"
    ERR_IN_STATUS 17 "the statuses hold the errors"
    ERR_PENDING 18 "the request is still pending"
    ERR_REQUEST 19 "a bad request"
    ERR_ACCESS 20 "no permission"
    ERR_AMODE 21 "a bad mode of access"
    ERR_BAD_FILE 22 "a bad file name"
    ERR_CONVERSION 23 "a conversion failed"
    ERR_DUP_DATAREP 24 "the representation exists already"
    ERR_FILE_EXISTS 25 "the file exists"
    ERR_FILE_IN_USE 26 "the file is in use"
    ERR_FILE 27 "a bad file handle"
    ERR_INFO 28 "a bad info object"
    ERR_INFO_KEY 29 "a bad info key"
    ERR_INFO_VALUE 30 "a bad info value"
    ERR_INFO_NOKEY 31 "no such info key"
    ERR_IO 32 "input or output failed"
    ERR_NAME 33 "no such service name"
    ERR_NO_MEM 34 "out of memory"
    ERR_NOT_SAME 35 "the ranks' arguments differ"
    ERR_NO_SPACE 36 "out of space"
    ERR_NO_SUCH_FILE 37 "no such file"
    ERR_PORT 38 "a bad port"
    ERR_QUOTA 39 "over the quota"
    ERR_READ_ONLY 40 "the file is read-only"
    ERR_SERVICE 41 "a bad service name"
    ERR_SPAWN 42 "spawning failed"
    ERR_UNSUPPORTED_DATAREP 43 "an unsupported representation"
    ERR_UNSUPPORTED_OPERATION 44 "an unsupported operation"
    ERR_WIN 45 "a bad window"
    ERR_BASE 46 "a bad base address"
    ERR_LOCKTYPE 47 "a bad kind of lock"
    ERR_KEYVAL 48 "a bad attribute key"
    ERR_RMA_CONFLICT 49 "conflicting accesses to a window"
    ERR_RMA_SYNC 50 "wrong synchronisation of a window"
    ERR_SIZE 51 "a bad size"
    ERR_DISP 52 "a bad displacement"
    ERR_ASSERT 53 "a bad assertion"
    ERR_RMA_RANGE 55 "the access is outside the window"
    ERR_RMA_ATTACH 56 "the memory cannot be attached"
    ERR_RMA_SHARED 57 "the memory cannot be shared"
    ERR_RMA_FLAVOR 58 "the wrong flavour of window"
    ERR_SESSION 75 "a bad session"
    ERR_PROC_ABORTED 76 "a process has aborted"
    ERR_VALUE_TOO_LARGE 77 "the value is too large"
}
