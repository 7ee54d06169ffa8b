//! Routines that describe the place list.

use raddle_omp::{Member, Runtime};

use super::narrow;

fn cpus_of(place: i32) -> impl Iterator<Item = u32> {
    Runtime::get().layout.cpus_of(place)
}

unsafe fn fill<T: From<i32>>(array: *mut T, numbers: impl Iterator<Item = u32>) {
    for (index, number) in numbers.enumerate() {
        // SAFETY: the program has asked how many there are, and made room for them.
        unsafe { array.add(index).write((number as i32).into()) };
    }
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_proc_bind() -> i32 {
    Runtime::get().layout.bind_at(Member::current().level()).standard() as i32
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_num_places() -> i32 {
    Runtime::get().layout.places.len() as i32
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_place_num() -> i32 {
    Member::current().seat().map_or(-1, |seat| seat.place as i32)
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_place_num_procs(place: i32) -> i32 {
    cpus_of(place).count() as i32
}

#[unsafe(no_mangle)]
unsafe extern "C" fn omp_get_place_proc_ids(place: i32, cpus: *mut i32) {
    // SAFETY: the array is passed on as it came.
    unsafe { fill(cpus, cpus_of(place)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn omp_get_place_proc_ids_(place: &i32, cpus: *mut i32) {
    // SAFETY: the array is passed on as it came.
    unsafe { fill(cpus, cpus_of(*place)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn omp_get_place_proc_ids_8_(place: &i64, cpus: *mut i64) {
    // SAFETY: the array is passed on as it came.
    unsafe { fill(cpus, cpus_of(narrow(*place))) }
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_partition_num_places() -> i32 {
    Member::current().partition().len() as i32
}

#[unsafe(no_mangle)]
unsafe extern "C" fn omp_get_partition_place_nums(places: *mut i32) {
    // SAFETY: the array is passed on as it came.
    unsafe { fill(places, Member::current().partition()) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn omp_get_partition_place_nums_8_(places: *mut i64) {
    // SAFETY: the array is passed on as it came.
    unsafe { fill(places, Member::current().partition()) }
}

fortran_forms! {
    omp_get_place_num_procs -> i32 => omp_get_place_num_procs_, omp_get_place_num_procs_8_;
}

aliases! {
    omp_get_proc_bind => omp_get_proc_bind_;
    omp_get_num_places => omp_get_num_places_;
    omp_get_place_num => omp_get_place_num_;
    omp_get_partition_num_places => omp_get_partition_num_places_;
    omp_get_partition_place_nums => omp_get_partition_place_nums_;
}
