"""VTK images and evenly spaced rectilinear grids, legacy or XML."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkLogger, vtkOutputWindow, vtkStringOutputWindow
from vtkmodules.vtkCommonExecutionModel import vtkStreamingDemandDrivenPipeline
from vtkmodules.vtkIOLegacy import vtkRectilinearGridReader, vtkStructuredPointsReader
from vtkmodules.vtkIOXML import vtkXMLImageDataReader, vtkXMLRectilinearGridReader

from rvefactory.errors import InputError
from rvefactory.microstructure.formats.image import Image, SizeCheck, choose


def read_vtk(file: Path, dataset: str | None, check: SizeCheck) -> Image:
    """A cell array (as DAMASK writes), or a point array (as scanners' software does)."""
    with _complaints_raised(file):
        reader = _reader(file)
        reader.SetFileName(str(file))
        reader.UpdateInformation()
        extent = reader.GetOutputInformation(0).Get(vtkStreamingDemandDrivenPipeline.WHOLE_EXTENT())
        if extent:
            check(tuple(max(b - a, 1) for a, b in zip(extent[::2], extent[1::2], strict=True)))
            reader.Update()
    grid = reader.GetOutput()
    arrays = {
        data.GetArrayName(index): (data, fewer)
        for data, fewer in ((grid.GetPointData(), 0), (grid.GetCellData(), 1))
        for index in range(data.GetNumberOfArrays())
        if data.GetArray(index) and data.GetArray(index).GetNumberOfComponents() == 1
    }
    name = choose(file, dataset, arrays)
    data, fewer = arrays[name]
    points = np.diff(grid.GetExtent())[::2] + 1
    axes = [axis for axis in (2, 1, 0) if points[axis] > 1]
    values = vtk_to_numpy(data.GetArray(name)).reshape(points[axes] - fewer).copy()
    return Image(values, spacing=tuple(_edge(grid, axis, file) for axis in axes))


def _reader(file: Path) -> Any:
    suffix = file.suffix.lower()
    if suffix != ".vtk":
        return vtkXMLImageDataReader() if suffix == ".vti" else vtkXMLRectilinearGridReader()
    for reader, kind in (
        (vtkStructuredPointsReader(), "structured_points"),
        (vtkRectilinearGridReader(), "rectilinear_grid"),
    ):
        reader.SetFileName(str(file))
        if reader.IsFileValid(kind):
            reader.ReadAllScalarsOn()
            reader.ReadAllColorScalarsOn()
            reader.ReadAllFieldsOn()
            return reader
    raise InputError(f"{file} holds no voxels: no STRUCTURED_POINTS and no RECTILINEAR_GRID")


def _edge(grid: Any, axis: int, file: Path) -> float:
    if grid.IsA("vtkImageData"):
        return grid.GetSpacing()[axis]
    name = "XYZ"[axis]
    steps = np.diff(vtk_to_numpy(getattr(grid, f"Get{name}Coordinates")()).astype(float))
    # Coordinates are often printed with only a few digits.
    if steps.min() <= 0 or np.ptp(steps) > 0.01 * steps.mean():
        raise InputError(
            f"{file} is not evenly spaced along {name.lower()}: its steps run from "
            f"{steps.min():g} to {steps.max():g}, and voxels must all be alike"
        )
    return float(steps.mean())


@contextmanager
def _complaints_raised(file: Path) -> Iterator[None]:
    """VTK only prints that a file is cut short, and leaves the missing values unset."""
    usual, verbosity = vtkOutputWindow.GetInstance(), vtkLogger.GetCurrentVerbosityCutoff()
    window = vtkStringOutputWindow()
    vtkOutputWindow.SetInstance(window)
    vtkLogger.SetStderrVerbosity(vtkLogger.VERBOSITY_OFF)
    try:
        yield
    finally:
        vtkOutputWindow.SetInstance(usual)
        vtkLogger.SetStderrVerbosity(verbosity)
    if complaints := window.GetOutput().strip().splitlines():
        cause = complaints[min(1, len(complaints) - 1)].rpartition("): ")[2]
        raise InputError(f"{file} is not a complete VTK image: {cause}")
