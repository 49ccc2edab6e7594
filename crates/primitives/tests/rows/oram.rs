use oubliette_primitives::linear::Linear;
use oubliette_testkit::faulty::*;
use oubliette_testkit::{Recorder, oram, oram_tests};

oram_tests!(linear, Linear);

#[test]
#[should_panic = "a block is wrong"]
fn control_a_lost_write_is_caught() {
    oram::agrees_with_an_array::<_, Faulty<LOSES_WRITES_TO_THE_LAST_BLOCK>>(Recorder::default);
}

#[test]
#[should_panic = "an index past the end was accepted"]
fn control_a_wrapped_index_is_caught() {
    oram::bad_input_is_refused_and_changes_nothing::<Faulty<WRAPS_INDEXES>>();
}

#[test]
#[should_panic = "a block is wrong"]
fn control_unsaved_state_is_caught() {
    oram::reopens_with_what_was_saved::<Faulty<FORGETS_ITS_ROTATION>>();
}

#[test]
#[should_panic = "the traces differ in shape"]
fn control_a_skipped_write_is_caught() {
    oram::equal_sizes_give_traces_of_equal_shape::<Faulty<WRITES_ONLY_CHANGES>>();
}

#[test]
#[should_panic = "a repeated index shows"]
fn control_a_block_that_never_moves_is_caught() {
    oram::a_repeated_index_does_not_show::<Faulty<NEVER_MOVES_BLOCKS>>();
}

#[test]
#[should_panic = "a position is not fresh"]
fn control_old_positions_after_a_crash_are_caught() {
    oram::loading_and_recovery_give_fresh_positions::<Faulty<NEVER_MOVES_BLOCKS>>();
}
