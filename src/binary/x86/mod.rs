//! x86-64 machine code: its control flow, what it refers to, and how it uses its stack frame.

mod callers;
mod frame;
mod listing;
mod references;
mod startup;
mod survey;
mod switches;

pub use callers::direct_calls;
pub use frame::{Frame, Slot, SlotUse};
pub use listing::{
    Flow, Listing, Shape, Switch, decode, is_padding, is_padding_instruction, length_without_padding, list,
};
pub use references::{Field, Target, references, stub_slot};
pub use startup::{TestTable, main_reads_environment};
pub use survey::Survey;
pub use switches::jump_tables;
