//! Questions that take many runs, or a real program, to answer. Each gives data, and `report` words it.

pub mod audit;
pub mod baseline;
pub mod compare;
pub mod diagnosis;
pub mod explain;
pub mod plan;
pub mod probe;
