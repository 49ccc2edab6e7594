"""SQLAlchemy's ORM, Alembic, and pandas over them."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal
from uuid import UUID

import pandas as pd
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata, produce_migrations
from alembic.migration import MigrationContext
from alembic.operations import Operations
from sqlalchemy.dialects.postgresql import JSONB, insert
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column, relationship

SEEN = datetime.fromisoformat("1969-07-20 20:17:40.000001")


class Base(DeclarativeBase):
    pass


class Patient(Base):
    __tablename__ = "patients"
    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(sa.String(40), unique=True)
    calls: Mapped[int] = mapped_column(server_default="0")
    token: Mapped[UUID] = mapped_column(server_default=sa.func.gen_random_uuid())
    added = mapped_column(sa.DateTime(timezone=True), server_default=sa.func.now())
    visits: Mapped[list["Visit"]] = relationship(passive_deletes=True, cascade="all, delete")


class Visit(Base):
    __tablename__ = "visits"
    __table_args__ = (sa.Index("by_fee", "patient", "fee"), sa.CheckConstraint("fee >= 0"))
    id: Mapped[int] = mapped_column(sa.BigInteger, sa.Identity(), primary_key=True)
    patient: Mapped[int] = mapped_column(sa.ForeignKey("patients.id", ondelete="CASCADE"))
    fee: Mapped[Decimal] = mapped_column(sa.Numeric(7, 2))
    length: Mapped[timedelta | None]
    findings = mapped_column(JSONB)


@pytest.fixture
def engine(url):
    engine = sa.create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
    yield engine
    everything = sa.MetaData()
    everything.reflect(engine)
    everything.drop_all(engine)
    assert sa.inspect(engine).get_table_names() == []
    engine.dispose()


def test_the_orm_gets_generated_keys_and_cascades(engine):
    Base.metadata.create_all(engine)
    with Session(engine) as session:
        visit = Visit(fee=Decimal("10.5"), length=timedelta(days=1), findings={"pulse": [61]})
        patients = [Patient(name="a", visits=[visit, Visit(fee=0)]), Patient(name="b")]
        session.add_all(patients)
        session.commit()
        assert [patient.id for patient in patients] == [1, 2]
        assert patients[0].token != patients[1].token
        assert abs(datetime.now(UTC) - patients[0].added) < timedelta(minutes=10)
        assert (visit.patient, str(visit.fee), visit.length.days) == (1, "10.50", 1)
        assert visit.findings == {"pulse": [61]}
        with pytest.raises(sa.exc.IntegrityError), session.begin_nested():
            session.add(Visit(patient=2, fee=-1))
        session.delete(session.get(Patient, 1, with_for_update=True))
        session.commit()
        assert session.scalar(sa.select(sa.func.count(Visit.id))) == 0


def test_an_upsert_returns_old_and_new_rows(engine):
    Base.metadata.create_all(engine)
    with Session(engine) as session:
        for names, expected in [("a", [("a", 1)]), ("ab", [("a", 2), ("b", 1)])]:
            rows = insert(Patient).values([{"name": name, "calls": 1} for name in names])
            upsert = rows.on_conflict_do_update(
                index_elements=[Patient.name], set_={"calls": Patient.calls + rows.excluded.calls}
            )
            returned = session.execute(upsert.returning(Patient.name, Patient.calls))
            assert sorted(map(tuple, returned)) == expected
            session.commit()


def test_alembic_finds_what_differs_and_migrates(engine):
    Base.metadata.create_all(engine)
    wanted = sa.MetaData()
    for table in Base.metadata.sorted_tables:
        table.to_metadata(wanted)
    wanted.tables["patients"].append_column(sa.Column("born", sa.Date))
    with engine.begin() as connection:
        connection.execute(insert(Patient).values(name="a"))
        context = MigrationContext.configure(connection, opts={"compare_server_default": True})
        operations = Operations(context)
        assert compare_metadata(context, Base.metadata) == []
        (changes,) = produce_migrations(context, wanted).upgrade_ops.ops
        (addition,) = changes.ops
        operations.invoke(addition)
        assert compare_metadata(context, wanted) == []
        operations.alter_column("patients", "name", new_column_name="surname", type_=sa.Text)
    with engine.connect() as connection:
        assert connection.execute(sa.text("SELECT surname, born FROM patients")).all() == [
            ("a", None)
        ]


def test_pandas_replaces_and_reads_a_table(engine):
    frame = pd.DataFrame(
        {"id": range(300), "ward": ["oncology", None, "maternity"] * 100, "pulse": 61.5}
    ).assign(seen=SEEN, left=False)
    frame[["ward"]].to_sql("frame", engine)
    frame.to_sql("frame", engine, index=False, if_exists="replace")
    pd.testing.assert_frame_equal(pd.read_sql("SELECT * FROM frame ORDER BY id", engine), frame)
    whole = pd.read_sql_table("frame", engine).sort_values("id", ignore_index=True)
    pd.testing.assert_frame_equal(whole, frame, check_dtype=False)
