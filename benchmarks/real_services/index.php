<?php
// The application of web.py, with sessions and a dated log.
$folder = dirname(__DIR__);
$route = trim(parse_url($_SERVER["REQUEST_URI"], PHP_URL_PATH), "/");
$name = $_GET["name"] ?? "";
$today = file_get_contents("$folder/today");
file_put_contents("$folder/logs/app-$today.log", "$route\n", FILE_APPEND);

switch ($route) {
    case "api":
        session_start();
        echo $_SESSION["visits"] = ($_SESSION["visits"] ?? 0) + 1;
        break;
    case "news":
        echo str_repeat("an article ", 100);
        break;
    case "document":
        readfile("$folder/documents/$name");
        break;
    case "upload":
        move_uploaded_file($_FILES["file"]["tmp_name"], "$folder/uploads/$name");
        break;
    case "fetch":
        readfile("http://127.0.0.1:" . (int) $_GET["port"]);
        break;
    case "checksum":
        $child = proc_open(["sha256sum", "$folder/documents/$name"], [1 => ["pipe", "w"]], $pipes);
        fpassthru($pipes[1]);
        proc_close($child);
        break;
    case "run":
        system('echo $((6 * 7))');
        break;
    case "export":
        array_map("readfile", glob("$folder/documents/*"));
        break;
    default:
        http_response_code(404);
}
