"""Runs scripts that were written for Score-P's Python bindings. See `python -m scorep --help`."""

from scorep import _state, instrumenter, user

__all__ = [
    "instrumenter",
    "register",
    "user",
    "user_disable_recording",
    "user_enable_recording",
    "user_parameter_int",
    "user_parameter_string",
    "user_parameter_uint",
    "user_region_begin",
    "user_region_end",
]

#: Of the bindings whose interface this has.
__version__ = "4.5.1+perfloom"

user_region_begin = user.region_begin
user_region_end = user.region_end
user_enable_recording = user.enable_recording
user_disable_recording = user.disable_recording
user_parameter_int = user.parameter_int
user_parameter_uint = user.parameter_uint
user_parameter_string = user.parameter_string


def register() -> None:
    """Starts a measurement if there is none, and switches the instrumenter on."""
    # In a child that read no .pth file, this import joins the parent's measurement.
    import _perfloom_boot  # noqa: F401
    from scorep._measurement import start_in_script

    if not _state.has_started:
        start_in_script()
    instrumenter.register()
