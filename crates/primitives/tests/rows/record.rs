use oubliette_primitives::Error;
use oubliette_primitives::state::Record;
use oubliette_testkit::Recorder;

#[test]
fn a_record_of_another_version_is_told_from_one_of_another_kind() {
    let space = Recorder::default();
    let id = Record::default().save(&space, b"thing  2", &[7], &[]).unwrap();
    assert_eq!(Record::open(&space, id, b"thing  2").unwrap().1, [7]);

    let refusal = |kind| Record::open::<_, 2>(&space, id, kind).err().unwrap();
    assert!(refusal(b"thing  1").to_string().contains("another version"));
    assert!(matches!(refusal(b"other  2"), Error::Invalid(_)));
    assert!(matches!(refusal(b"thing  2"), Error::Invalid(_)), "the record is too short");
}
