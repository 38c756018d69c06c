"""Builds the package for pip and for colcon."""

from glob import glob

from setuptools import find_packages, setup

NAME = "rtdp_planner"
SHARED = ("config", "launch", "maps", "worlds")
# The first and last versions that were tested. rtdp_planner/jit uses their internals.
COMPILER = ("numba>=0.55.1,<0.69", "llvmlite>=0.38,<0.51")

setup(
    name=NAME,
    version="0.2.0",
    description="Plans on occupancy maps with RTDP, for robots that slip, with proved cost bounds",
    license="Apache-2.0",
    maintainer="rtdp_planner maintainers",
    maintainer_email="maintainers@users.noreply.rtdpplanner.example",
    python_requires=">=3.10",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        *((f"share/{NAME}/{name}", glob(f"{name}/*.*")) for name in SHARED),
    ],
    install_requires=[
        *COMPILER,
        "matplotlib",
        "numpy",
        "pillow",
        "pyyaml",
        "scipy",
        "shapely",
        "tqdm",
    ],
    extras_require={"calibrate": ["rosbags"], "test": ["hypothesis", "pytest", "rosbags"]},
    entry_points={
        "console_scripts": [
            "rtdp-planner = rtdp_planner.cli.main:main",
            "planner_node = rtdp_planner.ros.planner_node:main",
            "simulator_node = rtdp_planner.ros.simulator_node:main",
        ]
    },
    # numba keeps its compiled kernels beside the source files.
    zip_safe=False,
)
