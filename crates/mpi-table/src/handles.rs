//! The kinds of object, and the predefined handles but for the datatypes'.

use crate::datatypes::PREDEFINED;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Object {
    Comm,
    Datatype,
    Errhandler,
    File,
    Group,
    Info,
    Message,
    Op,
    Request,
    Session,
    Win,
}

impl Object {
    pub const ALL: [Self; 11] = {
        use Object::*;
        [Comm, Datatype, Errhandler, File, Group, Info, Message, Op, Request, Session, Win]
    };
}

#[derive(Clone, Copy)]
pub struct Handle {
    pub object: Object,
    /// Without `MPI_`.
    pub name: &'static str,
    pub mpich: u32,
    /// 0 if it has none.
    pub standard: u16,
    /// In Open MPI a handle is the address of a variable: `ompi_` and this, unless it is empty.
    pub variable: &'static str,
}

macro_rules! handles {
    ($($object:ident $name:ident $mpich:literal $standard:literal $variable:literal)*) => {
        $(pub const $name: u32 = $mpich;)*
        const HANDLES: &[Handle] = &[$(Handle {
            object: Object::$object,
            name: stringify!($name),
            mpich: $mpich,
            standard: $standard,
            variable: $variable,
        }),*];
    };
}

handles! {
    Comm COMM_NULL 0x0400_0000 0x100 "mpi_comm_null"
    Comm COMM_WORLD 0x4400_0000 0x101 "mpi_comm_world"
    Comm COMM_SELF 0x4400_0001 0x102 "mpi_comm_self"
    Group GROUP_NULL 0x0800_0000 0x108 "mpi_group_null"
    Group GROUP_EMPTY 0x4800_0000 0x109 "mpi_group_empty"
    Datatype DATATYPE_NULL 0x0c00_0000 0x200 "mpi_datatype_null"
    File FILE_NULL 0x0000_0000 0x118 "mpi_file_null"
    Errhandler ERRHANDLER_NULL 0x1400_0000 0x140 "mpi_errhandler_null"
    Errhandler ERRORS_ARE_FATAL 0x5400_0000 0x141 "mpi_errors_are_fatal"
    Errhandler ERRORS_RETURN 0x5400_0001 0x143 "mpi_errors_return"
    Errhandler ERRORS_ABORT 0x5400_0003 0x142 ""
    Op OP_NULL 0x1800_0000 0x20 "mpi_op_null"
    Op MAX 0x5800_0001 0x23 "mpi_op_max"
    Op MIN 0x5800_0002 0x22 "mpi_op_min"
    Op SUM 0x5800_0003 0x21 "mpi_op_sum"
    Op PROD 0x5800_0004 0x24 "mpi_op_prod"
    Op LAND 0x5800_0005 0x30 "mpi_op_land"
    Op BAND 0x5800_0006 0x28 "mpi_op_band"
    Op LOR 0x5800_0007 0x31 "mpi_op_lor"
    Op BOR 0x5800_0008 0x29 "mpi_op_bor"
    Op LXOR 0x5800_0009 0x32 "mpi_op_lxor"
    Op BXOR 0x5800_000a 0x2a "mpi_op_bxor"
    Op MINLOC 0x5800_000b 0x38 "mpi_op_minloc"
    Op MAXLOC 0x5800_000c 0x39 "mpi_op_maxloc"
    Op REPLACE 0x5800_000d 0x3c "mpi_op_replace"
    Op NO_OP 0x5800_000e 0x3d "mpi_op_no_op"
    Info INFO_NULL 0x1c00_0000 0x130 "mpi_info_null"
    Info INFO_ENV 0x5c00_0001 0x131 "mpi_info_env"
    Win WIN_NULL 0x2000_0000 0x110 "mpi_win_null"
    Request REQUEST_NULL 0x2c00_0000 0x180 "request_null"
    Message MESSAGE_NULL 0x2c00_0000 0x128 "message_null"
    Message MESSAGE_NO_PROC 0x6c00_0000 0x129 "message_no_proc"
    Session SESSION_NULL 0x3800_0000 0x120 ""
    Errhandler ERRORS_THROW_EXCEPTIONS 0x5400_0002 0 "mpi_errors_throw_exceptions"
}

pub fn predefined() -> impl Iterator<Item = &'static Handle> {
    HANDLES.iter().chain(PREDEFINED.iter().map(|(handle, _)| handle))
}
