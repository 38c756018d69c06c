image: mask-0.1.74cb7da5.png
mode: raw
resolution: 0.5
origin:
- 1.0
- -2.0
- 0.0
negate: 0
occupied_thresh: 0.65
free_thresh: 0.196
