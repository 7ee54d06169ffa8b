//! Tests through the real binary, with real compilers and programs.

#[macro_use]
mod support;

mod architecture;
mod bench;
mod bench_plans;
mod calibration;
mod check;
mod constructs;
mod defaults;
mod examples;
mod expressions;
mod faults;
mod graph;
mod guest;
mod installation;
mod launching;
mod machine_input;
mod machines;
mod one_runtime;
mod placement;
mod profile;
mod real_programs;
mod report;
mod sim;
mod stat;
mod tasks;
mod tools;
