"""Excel's and LibreOffice's workbooks. The largest sheet is read as its CSV would be."""

import csv
import io
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress

from python_calamine import CalamineError, SheetVisibleEnum, load_workbook

from anrad.feeds.job import Job
from anrad.feeds.row_group import RowGroup
from anrad.feeds.source import Source
from anrad.feeds.tables import csv as table
from anrad.model_format.errors import InputError, some

MAX_UNPACKED_BYTES = 2 << 30


def read(sources: Iterable[Source], job: Job) -> Iterator[RowGroup]:
    for source in sources:
        source.replace(_as_csv(source, job))
        yield from table.read([source], job)


def _as_csv(source: Source, job: Job) -> bytes:
    file, text = io.BytesIO(source.rest()), io.StringIO()
    try:
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(file) as archive:  # an .xls is none
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(f"{source.path}: the workbook unpacks to over 2 GiB; save as CSV")
        file.seek(0)
        book = load_workbook(file)
        shown = [
            one.name for one in book.sheets_metadata if one.visible == SheetVisibleEnum.Visible
        ]
        sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in shown]
        sheets = [sheet for sheet in sheets if sheet.height]
        if not sheets:
            raise InputError(f"{source.path}: the workbook is empty")
        largest = max(sheets, key=lambda sheet: sheet.height * sheet.width)
        for row in largest.to_python(skip_empty_area=False):
            csv.writer(text).writerow(map(_cell, row[(largest.start or (0, 0))[1] :]))
    except (CalamineError, ValueError, OverflowError, NotImplementedError) as error:
        raise InputError(f"{source.path}: not a whole .xlsx, .xls or .ods file: {error}") from error
    if others := [repr(sheet.name) for sheet in sheets if sheet is not largest]:
        job.warn(
            f"{source.path}: sheet {largest.name!r} is read, and not {some(others, 8)}; "
            "save another by itself to use it"
        )
    return text.getvalue().encode()


def _cell(value: object) -> object:
    """Write it as the spreadsheet's own CSV has it."""
    if isinstance(value, bool):
        return str(value).upper()
    return int(value) if isinstance(value, float) and value.is_integer() else value
