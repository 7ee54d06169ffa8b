//! The functions that only give an error with their name.

/// Gives their names to a macro. The number after one says which argument is its communicator.
#[macro_export]
macro_rules! refused {
    ($reader:ident) => { $reader! {
        MPI_Comm_spawn(5) MPI_Comm_spawn_multiple(6) MPI_Comm_accept(3) MPI_Comm_connect(3)
        MPI_Comm_join MPI_Open_port MPI_Close_port MPI_Publish_name MPI_Unpublish_name MPI_Lookup_name
        MPI_T_category_changed MPI_T_category_get_categories MPI_T_category_get_cvars
        MPI_T_category_get_events MPI_T_category_get_index MPI_T_category_get_info
        MPI_T_category_get_num MPI_T_category_get_num_events MPI_T_category_get_pvars
        MPI_T_cvar_get_index MPI_T_cvar_get_info MPI_T_cvar_get_num MPI_T_cvar_handle_alloc
        MPI_T_cvar_handle_free MPI_T_cvar_read MPI_T_cvar_write MPI_T_enum_get_info
        MPI_T_enum_get_item MPI_T_event_callback_get_info MPI_T_event_callback_set_info
        MPI_T_event_copy MPI_T_event_get_index MPI_T_event_get_info MPI_T_event_get_num
        MPI_T_event_get_source MPI_T_event_get_timestamp MPI_T_event_handle_alloc
        MPI_T_event_handle_free MPI_T_event_handle_get_info MPI_T_event_handle_set_info
        MPI_T_event_read MPI_T_event_register_callback MPI_T_event_set_dropped_handler
        MPI_T_finalize MPI_T_init_thread MPI_T_pvar_get_index MPI_T_pvar_get_info MPI_T_pvar_get_num
        MPI_T_pvar_handle_alloc MPI_T_pvar_handle_free MPI_T_pvar_read MPI_T_pvar_readreset
        MPI_T_pvar_reset MPI_T_pvar_session_create MPI_T_pvar_session_free MPI_T_pvar_start
        MPI_T_pvar_stop MPI_T_pvar_write MPI_T_source_get_info MPI_T_source_get_num
        MPI_T_source_get_timestamp
        // MPICH's own, without which its Fortran library would not load.
        MPIX_Allreduce_enqueue MPIX_Allreduce_enqueue_c MPIX_Comm_agree MPIX_Comm_failure_ack
        MPIX_Comm_failure_get_acked MPIX_Comm_get_failed MPIX_Comm_get_stream MPIX_Comm_revoke
        MPIX_Comm_shrink MPIX_Comm_test_threadcomm MPIX_Grequest_class_allocate
        MPIX_Grequest_class_create MPIX_Grequest_start MPIX_Info_set_hex MPIX_Irecv_enqueue
        MPIX_Irecv_enqueue_c MPIX_Isend_enqueue MPIX_Isend_enqueue_c MPIX_Recv_enqueue
        MPIX_Recv_enqueue_c MPIX_Request_is_complete MPIX_Send_enqueue MPIX_Send_enqueue_c
        MPIX_Start_progress_thread MPIX_Stop_progress_thread MPIX_Stream_comm_create
        MPIX_Stream_comm_create_multiplex MPIX_Stream_create MPIX_Stream_free MPIX_Stream_irecv
        MPIX_Stream_irecv_c MPIX_Stream_isend MPIX_Stream_isend_c MPIX_Stream_progress
        MPIX_Stream_recv MPIX_Stream_recv_c MPIX_Stream_send MPIX_Stream_send_c
        MPIX_Threadcomm_finish MPIX_Threadcomm_free MPIX_Threadcomm_init MPIX_Threadcomm_start
        MPIX_Wait_enqueue MPIX_Waitall_enqueue
    } };
}
