// The application of web.py, on the JDK's HTTP classes. Usage: java FileServer.java FOLDER PORT
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.nio.file.StandardOpenOption.APPEND;
import static java.nio.file.StandardOpenOption.CREATE;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.URL;
import java.net.URLDecoder;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.concurrent.Executors;

public class FileServer {
    static final byte[] DONE = "{}".getBytes();
    static Path folder;

    static void listen(String port) throws IOException {
        var address = new InetSocketAddress("127.0.0.1", Integer.parseInt(port));
        var server = HttpServer.create(address, 256);
        server.createContext("/", FileServer::handle);
        server.setExecutor(Executors.newCachedThreadPool());
        server.start();
    }

    static byte[] outputOf(String... command) throws IOException {
        try (var output = new ProcessBuilder(command).start().getInputStream()) {
            return output.readAllBytes();
        }
    }

    static void log(String name, String line) throws IOException {
        Files.writeString(folder.resolve("logs/" + name), line + "\n", CREATE, APPEND);
    }

    // A route has one parameter at most.
    static byte[] answer(String route, String value, byte[] body) throws IOException {
        var documents = folder.resolve("documents");
        switch (route) {
            case "api":
                return DONE;
            case "document":
                return Files.readAllBytes(documents.resolve(value));
            case "checksum":
                return outputOf("sha256sum", documents.resolve(value).toString());
            case "fetch":
                var backEnd = new URL("http", "127.0.0.1", Integer.parseInt(value), "/");
                try (var page = backEnd.openStream()) {
                    return page.readAllBytes();
                }
            case "upload":
                Files.write(folder.resolve("uploads/" + value), body);
                log("uploads-" + Files.readString(folder.resolve("today")) + ".log", value);
                return DONE;
            case "listen":
                listen(value);
                return DONE;
            case "run":
                return outputOf("sh", "-c", "echo $((6 * 7))");
            case "export":
                var all = new ByteArrayOutputStream();
                for (var file : documents.toFile().listFiles()) {
                    Files.copy(file.toPath(), all);
                }
                return all.toByteArray();
            default:
                return Files.readAllBytes(folder.resolve("site/" + route));
        }
    }

    static void handle(HttpExchange exchange) throws IOException {
        var uri = exchange.getRequestURI();
        var value = URLDecoder.decode(uri.toString().replaceFirst("[^=]*=?", ""), UTF_8);
        log("access.log", uri.toString());
        try (exchange) {
            try {
                var sent = exchange.getRequestBody().readAllBytes();
                var body = answer(uri.getPath().substring(1), value, sent);
                exchange.sendResponseHeaders(200, body.length);
                exchange.getResponseBody().write(body);
            } catch (NoSuchFileException missing) {
                exchange.sendResponseHeaders(404, -1);
            }
        }
    }

    public static void main(String[] arguments) throws IOException {
        folder = Path.of(arguments[0]);
        listen(arguments[1]);
    }
}
