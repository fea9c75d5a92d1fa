"""Writes a home and a workspace with the real command, for every later version to open.

PYTHONPATH=tests python -m support.stored tests/stored/VERSION

Run it once for each release that changes what is stored. Never write over an earlier release's folder.
"""

import json
import os
import shutil
import sys
from pathlib import Path

from support.flows import Flow
from support.project import Project, put
from support.script import call, run, verdict
from support.server import Server

PLACE = Path("/tmp/wakeline-stored")  # It is in the ledgers, so it is nobody's own.


def fill(project, model):
    def wakeline(*arguments, code=0):
        done = project.command(*arguments)
        assert done.returncode == code, done.stderr
        return done.stdout

    flags = project.model_arguments()
    project.write("fruit.txt", "plums\n")
    project.write("old.txt", "to be deleted\n")
    project.add_rule("^git push")
    edit = call("edit_file", file_path="fruit.txt", pattern="plums", replacement="pears")
    model.will(call("update_plan", todos=["Edit"]), edit, run("git push"), "It says pears.", verdict())
    wakeline(*flags, "--auto-approve", "--review", "-p", "Change @fruit.txt")
    model.will("They changed the fruit.")
    for text in ("/rename finished", "/snapshot save pears", "/memorize Ripe in May", "/compact --preserve 0"):
        wakeline("-c", "-p", text)
    model.will(run("rm old.txt; echo made > new.txt"), call("update_memory", added=["Likes pears"]), "Tidied.")
    wakeline("-c", "--no-review", "--agent", "memact", "-p", "Tidy up")

    model.will(call("write_file", file_path="asked.txt", content="approved\n"))
    wakeline(*flags, "-p", "Write it", code=3)
    wakeline("sessions", "rename", "last", "pending")

    flow = Flow("sample", "name")
    asked, code = flow("llm_call", prompt="Name a colour"), flow.code("return name.upper()", name=flow.start.o("name"))
    question = flow("ask_user", prompt="Which fruit?")
    words = flow("concat", a=asked.o("response"), b=code.o("output"), c=question.o("response"))
    flow.start >> asked >> code >> question >> flow.end(response=words)
    model.will("Green")
    wakeline("flow", "run", flow.save(project), "name=ada", "--auto-approve", *flags, code=3)
    wakeline("sessions", "rename", "last", "flow")
    return {
        name: {
            "show": json.loads(wakeline("sessions", "show", name, "--json")),
            "events": len(wakeline("logs", "runtime", name, "--json").splitlines()),
            "calls": len(wakeline("logs", "provider", name, "--json").splitlines()),
        }
        for name in ("finished", "pending", "flow")
    }


def main(target):
    (PLACE / "workspace").mkdir(parents=True)
    os.umask(0o022)
    os.environ |= {"HOME": str(PLACE), "WAKELINE_HOME": str(PLACE / "home")}
    model = Server()
    try:
        put(
            PLACE / "printed.json",
            json.dumps(fill(Project(PLACE / "workspace", PLACE / "home", model, None), model), indent=1),
        )
        shutil.copytree(PLACE, target, ignore=shutil.ignore_patterns("*lock", "leases", "died"))
    finally:
        shutil.rmtree(PLACE)


if __name__ == "__main__":
    main(sys.argv[1])
