"""XlsxWriter, set up so that a full disk raises a plain OSError and leaves no temporary file."""

import io
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import xlsxwriter
from xlsxwriter.exceptions import FileCreateError


@contextmanager
def new_workbook(file: BinaryIO, **settings: Any) -> Iterator[Any]:
    content = io.BytesIO()  # after a failure, XlsxWriter's archive would write to `file` again when it is collected
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        try:
            with xlsxwriter.Workbook(content, settings | {"tmpdir": folder}) as book:
                yield book
        except FileCreateError as error:
            traceback.clear_frames(error.args[0].__traceback__)  # so that the archive is closed before `content`
            raise error.args[0] from None
    file.write(content.getbuffer())
