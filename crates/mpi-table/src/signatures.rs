//! Each function by itself, with all its names.

use crate::Parameter;

/// Gives a macro each function's name and parameters.
#[macro_export]
macro_rules! signatures {
    (
        $reader:ident
        local { $($local:ident $_a:ident $local_parameters:tt)* }
        messaging { $($messaging:ident $_b:ident $messaging_parameters:tt)* }
        waiting { $($waiting:ident $_c:ident $waiting_parameters:tt)* }
        collective { $($blocking:ident $nonblocking:ident $persistent:ident $_d:ident($($parameter:ident)*))* }
    ) => {
        $reader! {
            $($local $local_parameters)* $($messaging $messaging_parameters)* $($waiting $waiting_parameters)*
            $($blocking($($parameter)*) $nonblocking($($parameter)* request) $persistent($($parameter)* info request))*
        }
    };
}

macro_rules! enumerate {
    ($($name:ident($($parameter:ident)*))*) => {
        #[allow(non_camel_case_types, reason = "they are MPI's names")]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Function { $($name,)* }

        impl Function {
            pub const ALL: &[Self] = &[$(Self::$name,)*];

            pub fn name(self) -> &'static str {
                static NAMES: &[&str] = &[$(concat!("MPI_", stringify!($name)),)*];
                NAMES[self as usize]
            }

            pub const fn parameters(self) -> &'static [Parameter] {
                match self { $(Self::$name => const { &[$(Parameter::named(stringify!($parameter))),*] },)* }
            }
        }
    };
}

crate::functions!(signatures, enumerate);

impl Function {
    /// Whether it has a second form, whose name ends in `_c`.
    pub fn has_large_form(self) -> bool {
        self.parameters().iter().any(|parameter| parameter.c_types()[0] != parameter.c_types()[1])
    }

    /// Whether it concerns only its rank, and returns at once. Those come first in the table.
    pub fn is_local(self) -> bool {
        (self as usize) < Self::Send as usize
    }

    pub fn makes_persistent_request(self) -> bool {
        self.name().ends_with("_init")
            && self.parameters().last().is_some_and(|parameter| parameter.name() == "request")
    }

    /// Whether it is for the libraries of other languages, under its other names only.
    pub fn is_hook(self) -> bool {
        self.name().starts_with("MPI_Hook_")
    }

    /// What a program knows it as.
    pub fn public_name(self) -> &'static str {
        if self.is_hook() { self.other_names()[0] } else { self.name() }
    }

    pub fn other_names(self) -> &'static [&'static str] {
        use Function::*;
        match self {
            Comm_free => &["MPI_Comm_disconnect"],
            // Fortran 2008's status is laid out as the others are.
            Status_c2f => &["MPI_Status_c2f08", "MPI_Status_f2f08"],
            Status_f2c => &["MPI_Status_f082c", "MPI_Status_f082f"],
            // MPI-1's names.
            Get_address => &["MPI_Address"],
            Comm_delete_attr => &["MPI_Attr_delete"],
            Comm_get_attr => &["MPI_Attr_get"],
            Comm_set_attr => &["MPI_Attr_put"],
            Comm_create_errhandler => &["MPI_Errhandler_create"],
            Comm_get_errhandler => &["MPI_Errhandler_get"],
            Comm_set_errhandler => &["MPI_Errhandler_set"],
            Comm_create_keyval => &["MPI_Keyval_create"],
            Comm_free_keyval => &["MPI_Keyval_free"],
            Type_create_hindexed => &["MPI_Type_hindexed"],
            Type_create_hvector => &["MPI_Type_hvector"],
            Type_create_struct => &["MPI_Type_struct"],
            // MPICH's, from before they were standard.
            Remove_error_class => &["MPIX_Delete_error_class"],
            Remove_error_code => &["MPIX_Delete_error_code"],
            Remove_error_string => &["MPIX_Delete_error_string"],
            Hook_keyval_proxy => &["MPII_Keyval_set_proxy"],
            Hook_grequest_f77 => &["MPII_Grequest_set_lang_f77"],
            Hook_op_cxx => &["MPII_Op_set_cxx"],
            Hook_op_intercepted => &["ompi_op_set_cxx_callback"],
            Hook_op_create => &["MPIX_Op_create_x"],
            Hook_errhandler_cxx => &["MPII_Errhandler_set_cxx"],
            Hook_errhandler_create => &[
                "MPIX_Comm_create_errhandler_x",
                "MPIX_File_create_errhandler_x",
                "MPIX_Session_create_errhandler_x",
                "MPIX_Win_create_errhandler_x",
            ],
            Hook_comm_get_attr => &["MPII_Comm_get_attr"],
            Hook_type_get_attr => &["MPII_Type_get_attr"],
            Hook_win_get_attr => &["MPII_Win_get_attr"],
            Hook_comm_set_attr => &["MPII_Comm_set_attr"],
            Hook_type_set_attr => &["MPII_Type_set_attr"],
            Hook_win_set_attr => &["MPII_Win_set_attr"],
            _ => &[],
        }
    }
}
