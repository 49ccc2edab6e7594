pub use oubliette_testkit::postgres::Postgres;
