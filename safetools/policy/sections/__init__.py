"""The table of a policy's sections. Loading, `safetools explain` and the tests of the manual all read it.

Each section imports its tools only when it is used, so a program pays only for the sections that it has.
"""

from safetools.policy.sections.base import Section
from safetools.policy.sections.calculator import CalculatorSection
from safetools.policy.sections.commands import CommandsSection
from safetools.policy.sections.fetch import FetchSection
from safetools.policy.sections.files import FilesSection
from safetools.policy.sections.log import LogSection
from safetools.policy.sections.python import PythonSection
from safetools.policy.sections.rates import RatesSection
from safetools.policy.sections.servers import ServersSection

SECTIONS: dict[str, type[Section]] = {
    "calculator": CalculatorSection,
    "files": FilesSection,
    "fetch": FetchSection,
    "python": PythonSection,
    "servers": ServersSection,
    "rates": RatesSection,
    "commands": CommandsSection,
    "log": LogSection,
}
