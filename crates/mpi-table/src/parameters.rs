//! What a parameter is, which its name says.

use crate::constants::Family::{self, *};
use crate::handles::Object;

/// Of an argument, or of what it points to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Meaning {
    /// The same in every ABI.
    Plain,
    /// An `int`, but 64 bits in the form of its function for large counts.
    Count,
    Named(Family),
    Handle(Object),
}

/// It holds no pointers, as the loader would have to adjust thousands of them at each launch.
#[derive(Clone, Copy)]
pub struct Parameter {
    pub meaning: Meaning,
    /// Whether the meaning is the argument's own.
    pub is_value: bool,
    /// The row and the column of its name in the vocabulary.
    place: (u8, u8),
}

macro_rules! vocabulary {
    ($($meaning:expr, $type:literal $(| $large:literal)?: $($name:ident)*;)*) => {
        const VOCABULARY: &[(Meaning, &[&str], &[&str])] =
            &[$(($meaning, &[$type $(, $large)?], &[$(stringify!($name)),*])),*];
    };
}

use Meaning::{Count, Handle, Named, Plain};

vocabulary! {
    Plain, "int": commutes color key reorder root_leader index dimensions direction distance length
        number room most_sources most_destinations in_degree out_degree nodes most_nodes most_edges
        processes process size precision range truth high exit_status partitions partition last
        fortran_type;
    Plain, "int *": flag found_number found_index found_length found_size version subversion indices
        done coordinates found_sizes found_periods found_sources found_destinations found_ends
        found_edges source_weights destination_weights found_in found_out found_integers
        found_addresses found_datatypes;
    Plain, "const int *": positions sizes periods kept wanted ends edges sources destinations degrees
        grid partition_list;
    Plain, "MPI_Fint *": fortran_status;
    Plain, "const MPI_Fint *": given_fortran_status;
    Plain, "int (*)[3]": ranges;
    Plain, "char *": text found_key;
    Plain, "const char *": name value_text path string_tag representation;
    Plain, "char **": arguments;
    Plain, "char ***": found_arguments;
    Plain, "void *": base extra attribute found_attribute found_base packed proxy other_proxy;
    Plain, "const void *": location given_packed;
    Plain, "MPI_Aint": bytes displacement;
    Plain, "MPI_Aint *": address found_bytes found_lower;
    Plain, "MPI_Aint" | "MPI_Count": byte_stride lower extent external_size;
    Plain, "MPI_Aint *" | "MPI_Count *": lower_bound found_extent external_position;
    Plain, "const MPI_Aint *" | "const MPI_Count *": byte_places;
    Plain, "const MPI_Aint *": sent_offsets offsets;
    Plain, "MPI_Count": long_count most_integers most_addresses most_counts most_datatypes;
    Plain, "MPI_Count *": found_count found_long_lower found_long_extent long_integers long_addresses
        long_counts long_datatypes;
    Plain, "MPI_Offset": offset;
    Plain, "MPI_Offset *": found_offset;
    Plain, "MPI_User_function *" | "MPI_User_function_c *": operation;
    Plain, "MPI_Comm_errhandler_function *": on_error;
    Plain, "MPI_Comm_copy_attr_function *": copy;
    Plain, "MPI_Comm_delete_attr_function *": delete;
    Plain, "MPI_Grequest_query_function *": on_query;
    Plain, "MPI_Grequest_free_function *": on_free;
    Plain, "MPI_Grequest_cancel_function *": on_cancel;
    Plain, "MPI_Datarep_conversion_function *" | "MPI_Datarep_conversion_function_c *": on_read on_write;
    Plain, "MPI_Datarep_extent_function *": on_extent;
    Count, "int" | "MPI_Count": count sent_count target_count block stride packed_size;
    Count, "int" | "MPI_Aint": unit;
    Count, "int *" | "MPI_Count *": counted position;
    Count, "int *" | "MPI_Aint *": found_unit;
    Count, "const int *" | "const MPI_Count *": counts sent_counts item_places extents subextents starts;
    Count, "const int *" | "const MPI_Aint *": places sent_places;
    Named(Address), "void *": buffer;
    Named(Address), "const void *": sent compared;
    Named(Status), "MPI_Status *": status statuses;
    Named(Status), "const MPI_Status *": given_status;
    Named(Weights), "const int *": weights in_weights;
    Named(Rank), "int": peer source root target;
    Named(Rank), "const int *": ranks;
    Named(Rank), "int *": found_rank found_source translated;
    Named(Tag), "int": tag sent_tag;
    Named(Tag), "int *": found_tag;
    Named(Class), "int": code;
    Named(Class), "int *": found_code;
    Named(Keyval), "int": keyval;
    Named(Keyval), "int *": own_keyval;
    Named(ThreadLevel), "int": required;
    Named(ThreadLevel), "int *": provided;
    Named(Likeness), "int *": likeness;
    Named(Topology), "int *": topology;
    Named(Combiner), "int *": combiner;
    Named(SplitType), "int": split_type;
    Named(Order), "int": order;
    Named(Distribution), "const int *": distributions;
    Named(BlockLength), "const int *": block_lengths;
    Named(TypeClass), "int": type_class;
    Named(Lock), "int": lock;
    Named(Whence), "int": whence;
    Named(Assertion), "int": assertion;
    Named(Access), "int": access;
    Named(Access), "int *": found_access;
    Named(Displacement), "MPI_Offset": view_start;
    Handle(Object::Comm), "MPI_Comm": comm other_comm;
    Handle(Object::Comm), "MPI_Comm *": own_comm;
    Handle(Object::Datatype), "MPI_Datatype": datatype sent_type target_type other_type;
    Handle(Object::Datatype), "MPI_Datatype *": own_type other_own_type;
    Handle(Object::Datatype), "const MPI_Datatype *": datatypes sent_types;
    Handle(Object::Errhandler), "MPI_Errhandler": handler;
    Handle(Object::Errhandler), "MPI_Errhandler *": own_handler;
    Handle(Object::File), "MPI_File": file;
    Handle(Object::File), "MPI_File *": own_file;
    Handle(Object::Group), "MPI_Group": group other_group;
    Handle(Object::Group), "MPI_Group *": own_group;
    Handle(Object::Info), "MPI_Info": info;
    Handle(Object::Info), "MPI_Info *": own_info;
    Handle(Object::Message), "MPI_Message *": message;
    Handle(Object::Op), "MPI_Op": op;
    Handle(Object::Op), "MPI_Op *": own_op;
    Handle(Object::Request), "MPI_Request": given_request;
    Handle(Object::Request), "MPI_Request *": request requests;
    Handle(Object::Request), "const MPI_Request *": given_requests;
    Handle(Object::Session), "MPI_Session": session;
    Handle(Object::Session), "MPI_Session *": own_session;
    Handle(Object::Win), "MPI_Win": win;
    Handle(Object::Win), "MPI_Win *": own_win;
}

impl Parameter {
    pub const fn named(name: &'static str) -> Self {
        let mut row = 0;
        loop {
            let ((meaning, types, names), mut column) = (VOCABULARY[row], 0);
            while column < names.len() {
                if names[column].len() == name.len() && names[column].eq_ignore_ascii_case(name) {
                    let is_pointer = matches!(types[0].as_bytes(), [.., b'*']);
                    let is_value =
                        !is_pointer || matches!(meaning, Named(family) if family.is_wide());
                    return Self { meaning, is_value, place: (row as u8, column as u8) };
                }
                column += 1;
            }
            row += 1;
        }
    }

    pub fn name(self) -> &'static str {
        VOCABULARY[usize::from(self.place.0)].2[usize::from(self.place.1)]
    }

    /// In the ordinary form, and in that for large counts.
    pub fn c_types(self) -> [&'static str; 2] {
        let types = VOCABULARY[usize::from(self.place.0)].1;
        [types[0], types[types.len() - 1]]
    }
}
