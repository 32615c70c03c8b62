//! Tests of the library and the program from the outside, in one binary so that they link once.

mod bad_input;
mod cli;
mod fullteaching;
mod no_answer;
mod oracle;
mod properties;
mod support;
