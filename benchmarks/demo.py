"""Times `turnout demo` until every page is filled: python -m benchmarks.demo"""

import signal
import subprocess
import sys
import time

TARGET_SECONDS = 120


def main() -> None:
    began, command = time.monotonic(), [sys.executable, "-m", "config", "demo", "--port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo:
        try:
            for line in demo.stdout:
                if line.endswith("...\n"):
                    print(f"{time.monotonic() - began:4.0f} s  {line}", end="", flush=True)
                elif line.startswith("Every page is filled"):
                    print(f"{time.monotonic() - began:4.0f} s  Filled. The target is {TARGET_SECONDS} s.")
                    return
                elif "no more traffic" in line:
                    sys.exit(line)
        finally:
            demo.send_signal(signal.SIGINT)
            demo.communicate()
    sys.exit("The demo ended early.")


if __name__ == "__main__":
    main()
