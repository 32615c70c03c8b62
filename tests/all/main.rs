//! Tests of the library and the program from the outside, in one binary so that they link once.

mod bad_input;
mod billing;
mod breakeven;
mod cli;
mod covering;
mod demand;
mod detecting;
mod experiments;
mod fitting;
mod fullteaching;
mod fuzzing;
mod generated;
mod importing;
mod manual;
mod no_answer;
mod oracle;
mod predicting;
mod price_lists;
mod properties;
mod providers;
mod replaying;
mod reports;
mod runners;
mod sharding;
mod sharing;
mod support;
