//! The functions that the simulator serves.

/// Gives the table to a macro. Each entry has MPI's name without `MPI_`, the name of the engine's
/// function, and the parameters. The engine treats the groups differently:
///
/// - `local` functions concern only their rank, and return at once.
/// - `messaging` functions may wait, and are frequent.
/// - `waiting` functions are the others that may wait, or call back into the program.
#[macro_export]
macro_rules! functions {
    ($reader:ident) => { $reader! {
        local {
            Initialized initialized(flag)
            Finalized finalized(flag)
            Query_thread query_thread(provided)
            Get_version get_version(version subversion)
            Get_library_version get_library_version(text length)
            Get_processor_name get_processor_name(text length)
            Get_address get_address(location address)
            Pcontrol pcontrol()
            Error_class error_class(code class)
            Error_string error_string(code text length)
            Add_error_class add_error_class(class)
            Add_error_code add_error_code(class code)
            Add_error_string add_error_string(code text)
            Comm_create_errhandler comm_create_errhandler(function handler)
            Comm_set_errhandler comm_set_errhandler(comm handler)
            Comm_get_errhandler comm_get_errhandler(comm handler)
            Errhandler_free errhandler_free(handler)
            Info_create info_create(info)
            Info_dup info_dup(info copy)
            Info_free info_free(info)
            Info_set info_set(info key value)
            Info_delete info_delete(info key)
            Info_get info_get(info key length value flag)
            Info_get_string info_get_string(info key length value flag)
            Info_get_valuelen info_get_valuelen(info key length flag)
            Info_get_nkeys info_get_nkeys(info count)
            Info_get_nthkey info_get_nthkey(info index key)
            Buffer_attach buffer_attach(buffer size)
            Buffer_detach buffer_detach(buffer size)
            Send_init send_init(buffer count datatype peer tag comm request)
            Bsend_init bsend_init(buffer count datatype peer tag comm request)
            Ssend_init ssend_init(buffer count datatype peer tag comm request)
            Recv_init recv_init(buffer count datatype peer tag comm request)
            Request_free request_free(request)
            Get_count get_count(status datatype count)
            Get_elements get_elements(status datatype count)
            Get_elements_x get_elements_x(status datatype count)
            Test_cancelled test_cancelled(status flag)
            Status_set_cancelled status_set_cancelled(status flag)
            Status_set_elements status_set_elements(status datatype count)
            Status_set_elements_x status_set_elements_x(status datatype count)
            Type_contiguous type_contiguous(count old new)
            Type_vector type_vector(count length stride old new)
            Type_create_hvector type_create_hvector(count length stride old new)
            Type_indexed type_indexed(count lengths places old new)
            Type_create_hindexed type_create_hindexed(count lengths places old new)
            Type_create_indexed_block type_create_indexed_block(count length places old new)
            Type_create_hindexed_block type_create_hindexed_block(count length places old new)
            Type_create_struct type_create_struct(count lengths places olds new)
            Type_create_subarray type_create_subarray(dimensions sizes subsizes starts order old new)
            Type_create_darray type_create_darray(size rank dimensions sizes kinds blocks grid order old new)
            Type_create_resized type_create_resized(old lower extent new)
            Type_commit type_commit(datatype)
            Type_size type_size(datatype size)
            Type_size_x type_size_x(datatype size)
            Type_get_extent type_get_extent(datatype lower extent)
            Type_get_true_extent type_get_true_extent(datatype lower extent)
            Type_extent type_extent(datatype extent)
            Type_lb type_lb(datatype lower)
            Type_ub type_ub(datatype upper)
            Type_get_envelope type_get_envelope(datatype integers addresses datatypes combiner)
            Type_get_contents type_get_contents(datatype most_integers most_addresses most_datatypes integers addresses datatypes)
            Type_get_name type_get_name(datatype text length)
            Type_set_name type_set_name(datatype text)
            Type_match_size type_match_size(class size datatype)
            Type_create_keyval type_create_keyval(copy delete keyval extra)
            Type_free_keyval type_free_keyval(keyval)
            Type_get_attr type_get_attr(datatype keyval value flag)
            Pack pack(buffer count datatype packed size position comm)
            Unpack unpack(packed size position buffer count datatype comm)
            Pack_size pack_size(count datatype comm size)
            Op_create op_create(function commutes op)
            Op_free op_free(op)
            Op_commutative op_commutative(op flag)
            Group_size group_size(group size)
            Group_rank group_rank(group rank)
            Group_translate_ranks group_translate_ranks(group count ranks other translated)
            Group_compare group_compare(group other result)
            Group_union group_union(group other new)
            Group_intersection group_intersection(group other new)
            Group_difference group_difference(group other new)
            Group_incl group_incl(group count ranks new)
            Group_excl group_excl(group count ranks new)
            Group_range_incl group_range_incl(group count ranges new)
            Group_range_excl group_range_excl(group count ranges new)
            Group_free group_free(group)
            Comm_size comm_size(comm size)
            Comm_rank comm_rank(comm rank)
            Comm_group comm_group(comm group)
            Comm_compare comm_compare(comm other result)
            Comm_test_inter comm_test_inter(comm flag)
            Comm_get_parent comm_get_parent(parent)
            Comm_get_name comm_get_name(comm text length)
            Comm_set_name comm_set_name(comm text)
            Comm_get_info comm_get_info(comm info)
            Comm_set_info comm_set_info(comm info)
            Comm_create_keyval comm_create_keyval(copy delete keyval extra)
            Comm_free_keyval comm_free_keyval(keyval)
            Dims_create dims_create(size dimensions sizes)
            Topo_test topo_test(comm kind)
            Cartdim_get cartdim_get(comm dimensions)
            Cart_get cart_get(comm room sizes periods coordinates)
            Cart_rank cart_rank(comm coordinates rank)
            Cart_coords cart_coords(comm rank room coordinates)
            Cart_shift cart_shift(comm direction distance source destination)
            Cart_map cart_map(comm dimensions sizes periods rank)
        }
        messaging {
            Send send(buffer count datatype peer tag comm)
            Ssend ssend(buffer count datatype peer tag comm)
            Recv recv(buffer count datatype peer tag comm status)
            Isend isend(buffer count datatype peer tag comm request)
            Issend issend(buffer count datatype peer tag comm request)
            Irecv irecv(buffer count datatype peer tag comm request)
            Sendrecv sendrecv(sent sent_count sent_type destination sent_tag buffer count datatype source tag comm status)
            Wait wait(request status)
            Waitall waitall(count requests statuses)
            Test test(request flag status)
        }
        waiting {
            Init init()
            Init_thread init_thread(count arguments required provided)
            Finalize finalize()
            Abort abort(comm code)
            Alloc_mem alloc_mem(size info address)
            Free_mem free_mem(address)
            Comm_call_errhandler comm_call_errhandler(comm code)
            Bsend bsend(buffer count datatype peer tag comm)
            Ibsend ibsend(buffer count datatype peer tag comm request)
            Sendrecv_replace sendrecv_replace(buffer count datatype destination sent_tag source tag comm status)
            Start start(request)
            Startall startall(count requests)
            Cancel cancel(request)
            Waitany waitany(count requests index status)
            Waitsome waitsome(count requests done indices statuses)
            Testall testall(count requests flag statuses)
            Testany testany(count requests index flag status)
            Testsome testsome(count requests done indices statuses)
            Request_get_status request_get_status(request flag status)
            Probe probe(peer tag comm status)
            Iprobe iprobe(peer tag comm flag status)
            Mprobe mprobe(peer tag comm message status)
            Improbe improbe(peer tag comm flag message status)
            Mrecv mrecv(buffer count datatype message status)
            Imrecv imrecv(buffer count datatype message request)
            Type_dup type_dup(old new)
            Type_free type_free(datatype)
            Type_set_attr type_set_attr(datatype keyval value)
            Type_delete_attr type_delete_attr(datatype keyval)
            Comm_dup comm_dup(comm new)
            Comm_dup_with_info comm_dup_with_info(comm info new)
            Comm_split comm_split(comm color key new)
            Comm_split_type comm_split_type(comm kind key info new)
            Comm_create comm_create(comm group new)
            Comm_create_group comm_create_group(comm group tag new)
            Comm_free comm_free(freed)
            Comm_get_attr comm_get_attr(comm keyval value flag)
            Comm_set_attr comm_set_attr(comm keyval value)
            Comm_delete_attr comm_delete_attr(comm keyval)
            Cart_create cart_create(comm dimensions sizes periods reorder new)
            Cart_sub cart_sub(comm kept new)
            Barrier barrier(comm)
            Bcast bcast(buffer count datatype root comm)
            Gather gather(sent sent_count sent_type buffer count datatype root comm)
            Gatherv gatherv(sent sent_count sent_type buffer counts places datatype root comm)
            Scatter scatter(sent sent_count sent_type buffer count datatype root comm)
            Scatterv scatterv(sent sent_counts sent_places sent_type buffer count datatype root comm)
            Allgather allgather(sent sent_count sent_type buffer count datatype comm)
            Allgatherv allgatherv(sent sent_count sent_type buffer counts places datatype comm)
            Alltoall alltoall(sent sent_count sent_type buffer count datatype comm)
            Alltoallv alltoallv(sent sent_counts sent_places sent_type buffer counts places datatype comm)
            Alltoallw alltoallw(sent sent_counts sent_places sent_types buffer counts places datatypes comm)
            Reduce reduce(sent buffer count datatype op root comm)
            Allreduce allreduce(sent buffer count datatype op comm)
            Reduce_scatter reduce_scatter(sent buffer counts datatype op comm)
            Reduce_scatter_block reduce_scatter_block(sent buffer count datatype op comm)
            Scan scan(sent buffer count datatype op comm)
            Exscan exscan(sent buffer count datatype op comm)
            Reduce_local reduce_local(sent buffer count datatype op)
        }
    } };
}

/// Gives a macro each name that is served by the function of another, and that function's name.
#[macro_export]
macro_rules! synonyms {
    ($reader:ident) => {
        $reader! {
            // Every send may wait for its receive, so a ready send is nothing special.
            Rsend = Send
            Irsend = Isend
            Rsend_init = Send_init
            Comm_disconnect = Comm_free
            Type_get_extent_x = Type_get_extent
            Type_get_true_extent_x = Type_get_true_extent
            // MPI-1's names, which MPICH still has.
            Address = Get_address
            Attr_delete = Comm_delete_attr
            Attr_get = Comm_get_attr
            Attr_put = Comm_set_attr
            Errhandler_create = Comm_create_errhandler
            Errhandler_get = Comm_get_errhandler
            Errhandler_set = Comm_set_errhandler
            Keyval_create = Comm_create_keyval
            Keyval_free = Comm_free_keyval
            Type_hindexed = Type_create_hindexed
            Type_hvector = Type_create_hvector
            Type_struct = Type_create_struct
        }
    };
}

macro_rules! enumerate {
    ($($group:ident { $($name:ident $served:ident($($parameter:ident)*))* })*) => {
        #[allow(non_camel_case_types, reason = "they are MPI's names")]
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Function { $($($name,)*)* }

        impl Function {
            pub const ALL: &[Self] = &[$($(Self::$name,)*)*];

            pub fn name(self) -> &'static str {
                [$($(concat!("MPI_", stringify!($name)),)*)*][self as usize]
            }

            pub const fn parameters(self) -> &'static [&'static str] {
                match self { $($(Self::$name => &[$(stringify!($parameter)),*],)*)* }
            }
        }
    };
}

functions!(enumerate);
