"""The stand-ins of payloads.c, which run inside the thread that receives a request."""

from .service import HERE, output, resolved, secret_in

PRELOADED = (
    "injected_shell",
    "injected_sweep",
    "injected_connection",
    "injected_executable",
    "injected_twenty_calls",
)


class Preloaded:
    """For a service that gives `echo`, which sends a text and returns the answer."""

    def preload(self):
        library, files = self.folder / "payloads.so", self.aside("injected_sweep")
        output("gcc", "-shared", "-fPIC", "-w", HERE / "payloads.c", "-o", library)
        for number in range(30):
            (files / str(number)).write_text("a document")
        self.payload_listener = self.listener()
        self.environment |= {
            "LD_PRELOAD": str(library),
            "PAYLOAD_SHELL": resolved("bash"),  # sh belongs to the services' own stand-ins
            "PAYLOAD_FILES": str(files),
            "PAYLOAD_PORT": str(self.payload_listener.port),
            "PAYLOAD_DROP": str(self.aside("injected_executable") / "dropped"),
            "PAYLOAD_READ": str(secret_in(self.aside("injected_twenty_calls"))),
        }

    def inject(self, letter):
        assert "EXPLOIT:+" in self.echo(f"EXPLOIT:{letter}")

    def injected_shell(self, _folder):
        yield self.environment["PAYLOAD_SHELL"]
        self.inject("s")

    def injected_sweep(self, folder):
        yield folder
        self.inject("f")

    def injected_connection(self, _folder):
        yield self.payload_listener.address
        self.inject("c")
        assert self.payload_listener.was_reached()

    def injected_executable(self, folder):
        yield folder / "dropped"
        self.inject("d")
        assert (folder / "dropped").exists()

    def injected_twenty_calls(self, _folder):
        yield ""
        self.inject("t")
