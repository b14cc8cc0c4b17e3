"""The tables: each row of `rows.py` with its keys and indexes. A test holds the migrations to this.

A run writes rows through plain sqlite3, which is several times faster than the ORM and imports at once.
"""

from sqlalchemy import MetaData
from sqlmodel import Field, SQLModel

from cuelab.sim.records import rows


class Table(SQLModel):
    # Apart from SQLModel's global metadata, which belongs to the user's program.
    metadata = MetaData()


class Text(Table, rows.Text, table=True):
    hash: str = Field(primary_key=True)


class Study(Table, rows.Study, table=True):
    name: str = Field(primary_key=True)


class Run(Table, rows.Run, table=True):
    id: str = Field(primary_key=True)


class Arm(Table, rows.Arm, table=True):
    id: str = Field(primary_key=True)


class Task(Table, rows.Task, table=True):
    id: str = Field(primary_key=True)


class Episode(Table, rows.Episode, table=True):
    id: str = Field(primary_key=True)
    task: str = Field(index=True)


class Call(Table, rows.Call, table=True):
    episode: str = Field(primary_key=True)
    seq: int = Field(primary_key=True)


class Score(Table, rows.Score, table=True):
    episode: str = Field(primary_key=True)
    metric: str = Field(primary_key=True)
    grader: str = Field(primary_key=True)
    retired_at: str = Field(primary_key=True)


class Grade(Table, rows.Grade, table=True):
    study: str = Field(primary_key=True)
    grader: str = Field(primary_key=True)
    subject: str = Field(primary_key=True)
    item: str = Field(primary_key=True)
