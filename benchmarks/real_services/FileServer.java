// A file server on the JDK's own HTTP classes. Usage: java FileServer.java FOLDER PORT
import com.sun.net.httpserver.HttpServer;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.Executors;

public class FileServer {
    public static void main(String[] arguments) throws Exception {
        var address = new InetSocketAddress("127.0.0.1", Integer.parseInt(arguments[1]));
        var server = HttpServer.create(address, 256);
        server.createContext("/", exchange -> {
            var name = exchange.getRequestURI().getPath().replaceAll("[^\\w.]", "");
            var file = Path.of(arguments[0], "site", name);
            var isFound = Files.isRegularFile(file);
            var body = isFound ? Files.readAllBytes(file) : "{}".getBytes();
            exchange.sendResponseHeaders(isFound ? 200 : 404, body.length);
            try (var output = exchange.getResponseBody()) {
                output.write(body);
            }
        });
        server.setExecutor(Executors.newCachedThreadPool());
        server.start();
    }
}
