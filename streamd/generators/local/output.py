"""In a generator's process: turns whatever the model gave into an answer for the daemon."""

import errno
import io
import os
import shutil
from pathlib import Path

from PIL import Image

from streamd.api import Video
from streamd.core.values.failures import FailureReason, JobFailed
from streamd.generators.local.messages import Failed, HeldUp, Made, Make
from streamd.generators.protocol import JobRequest
from streamd.media.footage import MediaFile
from streamd.prepare.errors import BadFootage
from streamd.prepare.spool import check_spooled_size, spool
from streamd.system.files import remove_files

_PASSING_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.EROFS, errno.ESTALE, errno.EMFILE, errno.ENFILE)


def first_frame(request: JobRequest) -> Image.Image | None:
    return Image.open(io.BytesIO(request.first_frame)).convert("RGB") if request.first_frame else None


def hand_over(
    result: object, make: Make, max_seconds: float, peak_gpu_megabytes: float | None = None
) -> Made | HeldUp | Failed:
    """Blocks."""
    job_id = make.request.job_id
    try:
        if isinstance(result, bytes):
            check_spooled_size(len(result), make.max_bytes)
            make.file.write_bytes(result)
        elif isinstance(result, str | os.PathLike):
            if not Path(result).is_file():
                raise BadFootage(f"{result} is not a file")
            check_spooled_size(Path(result).stat().st_size, make.max_bytes)
            if Path(result) != make.file:
                shutil.copyfile(result, make.file)  # The next call may well write to the same path.
        else:
            video = result if isinstance(result, Video) else Video(result)
            return Made(job_id, spool(video, make.frames, max_seconds, make.max_bytes), peak_gpu_megabytes)
        return Made(job_id, MediaFile(make.file), peak_gpu_megabytes)
    except OSError as error:
        if error.errno in _PASSING_FAULTS:
            remove_files([make.frames])  # The database needs the space more.
            advice = "it waits in memory until the state directory can be written"
            return HeldUp(job_id, f"cannot save the clip: {error.strerror}; {advice}")
        return Failed(job_id, JobFailed(FailureReason.STORAGE, f"cannot save the clip: {error.strerror}; free space"))
    except Exception as error:
        return unusable(job_id, error)


def unusable(job_id: str, error: Exception) -> Failed:
    return Failed(job_id, JobFailed(FailureReason.BAD_OUTPUT, f"what it returned cannot be used: {error}"))


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"[:500]
