"""The model that RTDP solves on every cycle: the robot over the next few seconds.

A state is a position, a heading, a speed and a step. An action is a speed and a turn to hold for
one step. It costs its time, plus a price on the chance of contact. The planner's values give the
heuristic, and the cost at the horizon. States are made as trials reach them, and two that are
nearly alike share one. A car's action is a speed and an offset from its route to steer for, and
its `cost` holds one leg as the route.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.drive import contact, legs
from rtdp_planner.drive.body import GOAL_BRAKING, Body, Floats, Limits
from rtdp_planner.drive.cost_to_go import OFF_ROUTE, CostToGo, Guidance, guidance_near
from rtdp_planner.drive.local_map import LocalMap, cell_value, gap_at, is_forbidden, top_speed_at
from rtdp_planner.drive.velocity import approach_speed, clamped, steered, turn_rate_for
from rtdp_planner.jit.decorators import inline, kernel, subroutine

STEP, STEPS = 0.4, 10
"""The seconds that an action lasts, and how many make the horizon."""
END, START = 0, 1
"""The state that follows the horizon, and the robot's own."""
PARKING_DISTANCE = 0.3
"""Metres before the goal at which trajectories end."""
WORK = 2
"""Where a graph counts its work. One is about what a mover adds to a step."""

_TURNS = (0.0, 0.0, 0.3, -0.3, 1.0, -1.0)
"""Shares of the top turning speed. The first stands for the turn that the values ask for."""
_OFFSETS = (0.0, 0.0, 0.5, -0.5, 1.1, -1.1)
"""A car's, in metres to the left. The second stands for the offset that it has."""
_ACCELERATE, _HOLD, _BRAKE = range(3)
ACTIONS = 3 * len(_TURNS)

_TURN, _TURNED = contact.CHANCE + 1, contact.CHANCE + 2
"""A move's last rows: the turning speed at its end, and the radians that it turns."""

_COURSE = 2.0  # seconds for which the heuristic keeps a state's velocity
_MOVE_NOISE = 0.04  # metres: the standard deviation of where a step ends, for each m/s
_SHARING = 3.0  # states share a value within 1 / this of a step at top speed
_HEADING_BIN = 0.2
_SWERVE_PRICE = 0.1  # seconds for a change of 1 rad/s
_SPEEDING_PRICE = 4.0  # seconds for a step at twice the speed that a place allows
_STANDING_SHARE = 0.5  # of the price of contact, for a robot that stands still
_SURCHARGE_SHARE = 0.7  # less than the planner's values expect, or waiting would seem cheaper
_COLLISION = 200.0  # seconds, for braking that still ends in an obstacle
_STEP_WORK, _OUTLINE_WORK = 30, 8.0  # of a step, and of an outline that is 1 m from an obstacle
_SLOW_MOVER = 0.35  # m/s below which a mover may well stay where it is
_CORNERED_PRICE = 40.0  # seconds for each metre by which a car gets too near to steer round one

STATE = np.dtype(
    [
        *((name, "f8") for name in ("x", "y", "yaw", "speed", "turn", "gap", "top_speed")),
        *((name, "f8") for name in ("wanted_speed", "seconds", "heading_error", "gear")),
        *((name, "f8") for name in ("aside", "yaw_error", "cornered")),
        *((name, "i8") for name in ("key", "step", "first_edge", "row")),
    ]
)
EDGE = np.dtype(
    [("successor", "i4"), ("cost", "f4"), ("chance", "f4"), ("speed", "f4"), ("turn", "f4")]
)


class Terms(NamedTuple):
    """What changes from cycle to cycle, besides the surroundings."""

    top_speed: float
    least_gap: float
    contact_price: float
    """Seconds that a certain contact in one step costs."""
    course_price: float
    """The same for one that would follow from keeping the velocity after a step."""
    turn_price: float
    """Seconds for a radian."""
    urgency: float
    """How much more than the others the first step counts. Without it, a start that is put off
    for a step looks as good as the rounding in the rest, and is put off on every cycle."""
    radius: float
    """Metres from the start at which a trajectory ends, because the local map soon does."""


class Graph(NamedTuple):
    """The states and edges that have been made. Its buffers serve every cycle."""

    states: NDArray[Any]
    edges: NDArray[Any]
    by_key: NDArray[np.int32]
    """A hash table without chains: a clash only makes a second state for the same key."""
    counts: NDArray[np.int64]
    """Of states, of edges, and of the `WORK` that making them took."""
    ways: Floats
    """For each step, every mover's `Way` during it, and then after it."""
    moves: Floats
    """The robot's moves from the state that is being expanded, and the courses after them."""

    @classmethod
    def of(cls, expansions: int, tracks: int) -> "Graph":
        size = 2 + ACTIONS * expansions
        table, counts = np.zeros(1 << 16, np.int32), np.zeros(3, np.int64)
        ways = np.zeros((STEPS, 2, tracks, len(contact.Way._fields)))
        moves = np.zeros((2, _TURNED + 1, contact.MOVES))
        return cls(np.zeros(size, STATE), np.zeros(size, EDGE), table, counts, ways, moves)


class LocalModel(NamedTuple):
    graph: Graph
    local: LocalMap
    cost: CostToGo
    tracks: Floats
    body: Body
    limits: Limits
    terms: Terms
    discount: float = 1.0

    def state_count(self) -> int:
        return len(self.graph.states)

    def action_count(self, state: int) -> int:
        record = self.graph.states[state]
        if record["step"] >= STEPS:
            return 0 if state == END else 1
        if record["first_edge"] < 0:
            _expand(self, state)
        return ACTIONS

    def action_cost(self, state: int, action: int) -> float:
        record = self.graph.states[state]
        if record["step"] >= STEPS:
            return float(record["seconds"])
        return float(np.float64(self.graph.edges[record["first_edge"] + action]["cost"]))

    def outcome_count(self, state: int, action: int) -> int:
        return 1

    def outcome(self, state: int, action: int, index: int) -> tuple[int, float]:
        record = self.graph.states[state]
        if record["step"] >= STEPS:
            return END, 1.0
        return int(np.int64(self.graph.edges[record["first_edge"] + action]["successor"])), 1.0


class LocalHeuristic(NamedTuple):
    states: NDArray[Any]
    optimism: float
    """Seconds taken off for each step to go. The planner's values also count slips and bumps."""

    def lower(self, state: int) -> float:
        record = self.states[state]
        return float(record["seconds"] - self.optimism * (STEPS - record["step"]))

    def upper(self, state: int) -> float:
        record = self.states[state]
        return float(record["seconds"]) if record["step"] >= STEPS else math.inf


@kernel
def begin(model: LocalModel, pose: tuple[float, float, float], speed: float, turn: float) -> None:
    """Empty the graph, and make the start."""
    states, counts = model.graph.states, model.graph.counts
    states[END]["step"], states[END]["seconds"] = STEPS, 0.0
    gap = gap_at(model.local, model.body, pose[0], pose[1], pose[2])
    states[START]["row"] = 0 if model.limits.turning_radius else -1
    _describe(model, states[START], pose[0], pose[1], pose[2], speed, turn, gap, 0)
    states[START]["step"] = 0
    counts[0], counts[1], counts[WORK] = START + 1, 0, 0
    for step in range(STEPS):
        ways = model.graph.ways[step]
        for index in range(len(model.tracks)):
            contact.expect(model.tracks[index], step * STEP, STEP, ways[0, index])
            contact.expect(model.tracks[index], (step + 1) * STEP, _COURSE, ways[1, index])


@inline
def _describe(
    model: LocalModel,
    record: Any,
    x: float,
    y: float,
    yaw: float,
    speed: float,
    turn: float,
    gap: float,
    step: int,
) -> None:
    """Fill in a state, with the heuristic: the cost to go, and the time to turn and speed up."""
    limits, terms, start = model.limits, model.terms, model.graph.states[START]
    top = terms.top_speed
    if limits.turning_radius:
        seconds, error, gear, to_stop, to_end = _along_leg(model, record, (x, y, yaw), speed)
        top = min(top, max(model.cost.route[record["row"], legs.SPEED], limits.creep_speed))
    else:
        guidance, record["row"] = guidance_near(model.cost, x, y, yaw, record["row"])
        seconds, error, gear, to_stop, to_end = guidance
    parks = to_end < PARKING_DISTANCE or seconds == 0.0
    top = min(top, top_speed_at(model.local, model.body, limits, x, y, gap, gear))
    stopping = approach_speed(to_stop, GOAL_BRAKING * limits.deceleration, 0.05)
    record["top_speed"], record["wanted_speed"] = top, min(top, max(stopping, limits.creep_speed))
    if gear:
        # Where the robot is slow, the time of a turn costs it less of the way.
        turning = course_rate(limits) * limits.speed
        left = error - _turn_to_stop(turn, limits)
        seconds += (math.sqrt(left * left + 0.16) - 0.4) * start["top_speed"] / turning
    useful = speed * gear * max(1.0 - 0.5 * error * error, -1.0)
    lacking = max(start["top_speed"] - useful, 0.0)
    seconds += lacking * lacking / (2.0 * limits.acceleration * limits.speed)
    record["x"], record["y"], record["yaw"] = x, y, yaw
    record["speed"], record["turn"], record["gap"] = speed, turn, gap
    record["seconds"], record["heading_error"], record["gear"] = seconds, error, gear
    far = (x - start["x"]) ** 2 + (y - start["y"]) ** 2 > terms.radius**2
    record["step"], record["first_edge"], record["key"] = STEPS if far or parks else step, -1, -1


@inline
def _along_leg(
    model: LocalModel, record: Any, pose: tuple[float, float, float], speed: float
) -> Guidance:
    """Note a car's place on its leg, which is looked for from the state's row."""
    leg, limits = model.cost.route, model.limits
    record["row"], metres, aside, yaw_error = legs.place_on(leg, record["row"], pose)
    record["aside"], record["yaw_error"] = aside, yaw_error
    seconds = (max(metres, 0.0) + OFF_ROUTE * abs(aside)) / limits.speed
    error = legs.approach_angle(limits, aside, abs(speed)) - yaw_error
    return Guidance(seconds, error, leg[0, legs.GEAR], metres, metres)


@inline
def _cornered(model: LocalModel, state: Any) -> float:
    """The metres by which a car is too near a slow mover ahead to steer round it either way."""
    body, radius, most = model.body, 1.2 * model.limits.turning_radius, -math.inf
    cos, sin, (x, y, length, width) = math.cos(state["yaw"]), math.sin(state["yaw"]), body.box
    outer = math.sqrt((x + length) ** 2 + (abs(y) + width + radius) ** 2) + body.radius + 0.15
    for index in range(len(model.tracks)):
        track = model.tracks[index]
        if abs(track[contact.VX]) + abs(track[contact.VY]) < _SLOW_MOVER:
            east, north = track[contact.X] - state["x"], track[contact.Y] - state["y"]
            ahead, aside = cos * east + sin * north, abs(cos * north - sin * east) + radius
            if ahead > 0:
                most = max(most, outer + track[contact.RADIUS] - math.sqrt(ahead**2 + aside**2))
    return most


@subroutine
def _expand(model: LocalModel, state: int) -> None:
    """Make a state's edges, and the states that they lead to."""
    graph, limits = model.graph, model.limits
    here = graph.states[state]
    here["first_edge"] = first = graph.counts[1]
    graph.counts[1] += ACTIONS
    speeds, facing = _speed_choices(here, limits), (math.cos(here["yaw"]), math.sin(here["yaw"]))
    holds = speeds[_HOLD] not in (speeds[_ACCELERATE], speeds[_BRAKE])
    if limits.turning_radius:
        here["cornered"] = _cornered(model, here)
    for choice in range(len(_TURNS)):
        if limits.turning_radius:
            wanted = here["aside"] if choice == 1 else _OFFSETS[choice]
        elif choice:
            wanted = _TURNS[choice] * top_turn_rate(here, limits)
        else:
            wanted = guided_turn(here, limits)
        for kind in range(3):
            edge = graph.edges[first + 3 * choice + kind]
            edge["successor"], edge["cost"] = END, math.inf
            edge["speed"], edge["turn"] = speeds[kind], wanted
            if holds or kind != _HOLD:
                aim(model, here, facing, speeds[kind], wanted, 3 * choice + kind)
    near = meet_movers(model, here, facing)
    for action in range(ACTIONS):
        choice, kind = divmod(action, 3)
        if kind == _HOLD and not holds:
            continue
        edge, after = graph.edges[first + action], graph.states[graph.counts[0]]
        cost, edge["chance"] = move(model, here, speeds[kind], action, after)
        if cost < math.inf:
            graph.counts[WORK] += _STEP_WORK + near
            edge["successor"] = successor = _share_or_add(model, after)
            edge["cost"] = max(cost + after["seconds"] - graph.states[successor]["seconds"], 0.01)
        elif kind == _BRAKE and choice == 1:  # so that every state has an action
            edge["cost"] = here["seconds"] + _COLLISION


@inline
def aim(
    model: LocalModel,
    here: Any,
    facing: tuple[float, float],
    speed: float,
    wanted_turn: float,
    action: int,
) -> None:
    """Write an action's move, which ends at `speed`. `facing` is the yaw's cosine and sine."""
    limits, x, y, moves = model.limits, here["x"], here["y"], model.graph.moves
    turn, turned = wanted_turn, wanted_turn * STEP
    length = (here["speed"] + speed) * STEP / 2
    if limits.turning_radius:  # the wanted turn is then an offset
        place = legs.Place(here["row"], 0.0, here["aside"], here["yaw_error"])
        wanted = legs.wanted_curvature(model.cost.route, place, limits, length / STEP, wanted_turn)
        before = here["turn"] / abs(here["speed"]) if here["speed"] else wanted
        curvature = steered(limits, before, wanted, STEP)
        turn, turned = curvature * abs(speed), (0.3 * before + 0.7 * curvature) * abs(length)
    elif not limits.sideways:
        change = clamped(wanted_turn - here["turn"], limits.turn_acceleration * STEP)
        turn = here["turn"] + change
        turned = turn * STEP - change * abs(change) / (2 * limits.turn_acceleration)
    half = complex(math.cos(turned / 2), math.sin(turned / 2))
    middle = complex(facing[0], facing[1]) * half
    east, north, end = length * middle.real, length * middle.imag, middle * half
    cos, sin, far = end.real, end.imag, speed * _COURSE
    step = x, y, cos, sin, east, north, abs(length) / STEP, 0.0
    course = x + east, y + north, cos, sin, far * cos, far * sin, abs(speed), 0.0
    for row in range(len(step)):
        moves[0, row, action], moves[1, row, action] = step[row], course[row]
    moves[0, _TURN, action], moves[0, _TURNED, action] = turn, turned


@inline
def meet_movers(model: LocalModel, here: Any, facing: tuple[float, float]) -> int:
    """Write the chances of contact of all moves and courses. Counts the movers that they meet."""
    limits, body, moves = model.limits, model.body, model.graph.moves
    x, y, speed, (cos, sin) = here["x"], here["y"], here["speed"], facing
    fastest, count = abs(speed) + limits.acceleration * STEP, len(model.tracks)
    change = max(limits.acceleration, min(limits.deceleration, abs(speed) / STEP)) * STEP
    change += fastest * min(top_turn_rate(here, limits) * STEP, 1.0)  # of the velocity, at most
    east, north, ways = speed * cos, speed * sin, model.graph.ways[here["step"]]
    step = x, y, cos, sin, east * STEP, north * STEP
    course = x + step[4], y + step[5], cos, sin, east * _COURSE, north * _COURSE
    model.graph.counts[WORK] += 3 * count
    near = contact.add_chances(body, ways[0][:count], step, fastest, change * STEP, moves[0])
    # A course that must change much to meet a mover is seldom taken, and the step sees to it.
    leeway = 0.6 * change * _COURSE
    return near + contact.add_chances(body, ways[1][:count], course, fastest, leeway, moves[1])


@inline
def move(
    model: LocalModel, here: Any, speed: float, action: int, after: Any
) -> tuple[float, float]:
    """Make an action's move, to the state `after`. Gives its cost and its chance of contact."""
    limits, terms, x, y = model.limits, model.terms, here["x"], here["y"]
    step, course = model.graph.moves[0, :, action], model.graph.moves[1, :, action]
    east, north, turn, turned = step[4], step[5], step[_TURN], step[_TURNED]
    pace, chance = step[contact.PACE], step[contact.CHANCE]
    length, yaw, after["row"] = (
        (here["speed"] + speed) * STEP / 2,
        here["yaw"] + turned,
        here["row"],
    )
    gap, least = _sweep(model, here, east, north, turned)
    if least < terms.least_gap:
        return math.inf, 1.0
    _describe(model, after, x + east, y + north, yaw, speed, turn, gap, here["step"] + 1)
    # The heuristic expects the contact that keeping this velocity would bring. That leads trials
    # round movers, and keeps the robot from putting a contact off until after the horizon.
    after["seconds"] += terms.course_price * course[contact.CHANCE]
    share = _STANDING_SHARE + (1 - _STANDING_SHARE) * min(pace / 0.3, 1.0)
    cost = STEP + terms.contact_price * chance * share
    if limits.turning_radius and length > 0 and here["cornered"] > -length:
        price = 2 * terms.contact_price if limits.reverse_speed else _CORNERED_PRICE
        cost += price * max(_cornered(model, after) - max(here["cornered"], 0.0), 0.0)
    if pace > limits.creep_speed:
        noise = _MOVE_NOISE * (pace - limits.creep_speed)
        scrape = contact.chance_within(least - min(terms.least_gap, 0.0), noise)
        chance, cost = chance + scrape, cost + terms.contact_price * scrape
    if model.cost.values.size:  # a route alone does not expect the surcharges
        frame, middle = model.local.rules_frame, (x + east / 2, y + north / 2)
        surcharge = cell_value(frame, model.local.surcharges, middle[0], middle[1], 0.0)
        cost += _SURCHARGE_SHARE * surcharge * abs(length) / limits.speed
    cost += _SPEEDING_PRICE * max(abs(speed) - after["top_speed"], 0.0) / limits.speed
    # These are small beside the progress of a step, however slow the place makes it.
    effort = terms.turn_price * abs(turned) + _SWERVE_PRICE * abs(turn - here["turn"])
    cost += effort * here["top_speed"] / limits.speed
    if here["step"] == 0:
        cost += terms.urgency * (cost + after["seconds"] - here["seconds"] + 1.0)
    return cost, min(chance, 1.0)


@inline
def _speed_choices(here: Any, limits: Limits) -> tuple[float, float, float]:
    """The speeds at the end of a step. At rest, braking stands for creeping the other way."""
    speed, top, gear = here["speed"], here["wanted_speed"], -1.0 if here["gear"] < 0 else 1.0
    along, slowest = speed * gear, max(abs(speed) - limits.deceleration * STEP, 0.0)
    braked = math.copysign(slowest, speed)
    if along < 0.0:
        return braked, speed, braked
    if speed == 0.0 and limits.reverse_speed and not limits.turning_radius:
        braked = -gear * min(limits.creep_speed, limits.acceleration * STEP)
    faster = max(min(along + limits.acceleration * STEP, top), slowest)
    return gear * faster, gear * min(along, faster), braked


@inline
def course_rate(limits: Limits) -> float:
    """How fast the heuristic expects the direction of travel to change, in rad/s."""
    if limits.sideways:
        return 3.0 * limits.turn_rate
    return min(limits.turn_rate, math.sqrt(0.75 * limits.turn_acceleration))


@inline
def _turn_to_stop(turn: float, limits: Limits) -> float:
    """The radians that the robot turns while it stops turning."""
    return 0.0 if limits.sideways else turn * abs(turn) / (2.0 * limits.turn_acceleration)


@inline
def top_turn_rate(here: Any, limits: Limits) -> float:
    """A base that moves sideways turns its direction of travel, as fast as it can accelerate."""
    if limits.sideways:
        return float(0.7 * limits.acceleration / max(abs(here["speed"]), 0.2 * limits.acceleration))
    return limits.turn_rate


@inline
def guided_turn(here: Any, limits: Limits) -> float:
    """The turning speed toward the way that the planner's values fall."""
    if limits.sideways:
        return clamped(here["heading_error"] / (1.25 * STEP), top_turn_rate(here, limits))
    return turn_rate_for(here["heading_error"], limits, 1.25 * STEP)


@inline
def _sweep(
    model: LocalModel, here: Any, east: float, north: float, turned: float
) -> tuple[float, float]:
    """The gap at the end of a move, and the least on its way: -inf if a rule forbids it."""
    x, y, body = here["x"], here["y"], model.body
    if is_forbidden(model.local, x, y, x + east, y + north):
        return 0.0, -math.inf
    travel = math.sqrt(east * east + north * north) + abs(turned) * body.swing
    least = gap = gap_at(model.local, body, x + east, y + north, here["yaw"] + turned)
    # An outline's places overlap, so the gaps at both ends may share the way between them.
    count = min(int(travel / max(here["gap"] + gap * (body.swing > 0), 0.06)) + 1, 8)
    for index in range(1, count):
        if least < model.terms.least_gap:
            break
        share = index / count
        yaw = here["yaw"] + share * turned
        least = min(least, gap_at(model.local, body, x + share * east, y + share * north, yaw))
    model.graph.counts[WORK] += count * (int(_OUTLINE_WORK / max(gap, 0.06)) if body.swing else 1)
    return gap, least


@inline
def _share_or_add(model: LocalModel, after: Any) -> int:
    """The number of a known state that is nearly the same, or else of this one, now kept."""
    graph, top = model.graph, model.graph.states[START]["top_speed"]
    fresh = int(graph.counts[0])
    # The first step decides the command, and beside an obstacle centimetres matter.
    if after["step"] > 1 and after["gap"] > 0.1:
        start, scale = graph.states[START], _SHARING / (top * STEP)
        key = after["step"]
        for number in (
            (after["x"] - start["x"]) * scale,
            (after["y"] - start["y"]) * scale,
            (after["yaw"] + _turn_to_stop(after["turn"], model.limits)) / _HEADING_BIN,
            4.0 * after["speed"] / top,
        ):
            key = key << 10 | math.floor(number + 0.5) & 1023
        slot = np.uint64(key) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(48)
        known = int(np.int64(graph.by_key[slot]))
        if START < known < fresh and graph.states[known]["key"] == key:
            return known
        graph.by_key[slot], after["key"] = fresh, key
    graph.counts[0] += 1
    return fresh
