"""`throttlelab audit` on the example programs, which use the real SDKs."""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).parent.parent


class PythonPrograms(unittest.TestCase):
    interpreter, suffix = sys.executable, "py"

    def audit(self, options, program, *arguments):
        """The summary, and the figures of the checks that failed."""
        with tempfile.TemporaryDirectory() as folder:
            done = subprocess.run(
                [os.environ["THROTTLELAB"], "audit", HERE / "deployments.yaml", "--json"]
                + ["--out", Path(folder, "out"), *options.split(), "--", self.interpreter]
                + [HERE / "programs" / f"{program}.{self.suffix}", *arguments],
                capture_output=True,
                check=False,
                text=True,
            )
        self.assertIn(done.returncode, (0, 1), done.stderr)
        summary = json.loads(done.stdout)
        failed = [c["expectation"].split()[0] for c in summary["checks"] if not c["passed"]]
        self.assertEqual(done.returncode, 1 if failed else 0)
        return summary, failed

    def test_a_well_behaved_program_passes(self):
        summary, failed = self.audit("--refuse 2 --hint 300ms", "well_behaved")
        self.assertEqual((failed, summary["requests"], summary["succeeded"]), ([], 6, 6))
        self.assertGreaterEqual(summary["attempts"], 14)

    def test_an_outer_layer_multiplies_the_sdks_attempts(self):
        for outer, calls in [("6", 18), ("12", 36)]:
            summary, failed = self.audit("--refuse all --hint 20ms", "nested_layers", outer)
            self.assertEqual(failed, ["nested_retries", "too_many_attempts"])
            self.assertEqual(summary["amplification"], calls)

    def test_calling_every_second_when_told_to_wait_50_is_counted(self):
        summary, failed = self.audit("--refuse 3 --hint 50s", "ignores_hint")
        self.assertEqual((failed, summary["early_retries"]), (["early_retries"], 3))

    def test_milliseconds_read_as_seconds_are_found(self):
        summary, failed = self.audit("--refuse 1 --hint 3ms", "wrong_unit")
        self.assertEqual(failed, ["late_retries"])
        self.assertIn("milliseconds", summary["findings"][0]["fix"])


class NodePrograms(PythonPrograms):
    interpreter, suffix = "node", "js"
