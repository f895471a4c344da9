//! Tests through the binary.

mod agreement;
mod audit;
mod bad_input;
mod check;
mod compare;
mod docs;
mod explain;
mod exports;
mod extremes;
mod fuzz;
mod gate;
mod import;
mod live;
mod models;
mod plan;
mod plan_estate;
mod plan_purchase;
mod proxy;
mod released;
mod report;
mod run;
mod serve;
mod support;
mod verdicts;
