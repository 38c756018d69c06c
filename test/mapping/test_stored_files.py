"""Files that earlier releases wrote still open whole."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml

from rtdp_planner import InputError, OccupancyMap, Settings
from rtdp_planner.calibration.masks import save_mask
from rtdp_planner.mapping.mask_files import load_mask
from rtdp_planner.mapping.terrain import Terrain
from rtdp_planner.saving import check_output
from rtdp_planner.settings.driving import DriveSettings
from rtdp_planner.settings.files import pick, read_params_file
from rtdp_planner.settings.node import NodeSettings

STORED = Path(__file__).parent / "stored"


def opened_whole(file):
    (section,) = yaml.safe_load(file.read_text()).values()
    values = read_params_file(file)
    assert values == section["ros__parameters"]
    groups = [pick(group, values) for group in (Settings, DriveSettings, NodeSettings)]
    held = {name: getattr(group, name) for group in groups for name in group.parameters()}
    assert values.items() <= held.items()
    return groups[0]


def test_every_released_parameter_keeps_its_value():
    opened_whole(STORED / "params-0.1.yaml")


def test_a_released_mask_opens_and_can_be_adapted_further(tmp_path):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    mask = load_mask("slip", file := tmp_path / "mask-0.1.yaml", Settings())
    assert mask.data.tolist() == (np.arange(12).reshape(3, 4) * 5).tolist()
    assert mask.geometry == ((3, 4), 0.5, (1.0, -2.0, 0.0))
    save_mask(replace(mask, data=mask.data + 1), file)
    assert load_mask("slip", file, Settings()).data.min() == 1
    assert len(list(tmp_path.glob("*.png"))) == 1


def test_released_calibrations_open_and_are_not_replaced(shared, monkeypatch):
    files = sorted(shared.glob("stored/*/slip.yaml"))
    if not files:
        pytest.skip(f"there are no stored calibrations in {shared}")
    for file in files:
        monkeypatch.chdir(file.parent)
        settings = opened_whole(file)
        slips = Terrain(OccupancyMap(np.zeros((100, 100), int), 0.1), settings).slip
        assert slips.min() == pytest.approx(settings.slip) and slips.max() > 2 * settings.slip
        if "written by" not in file.read_text():
            with pytest.raises(InputError, match="choose another path"):
                check_output(file)
