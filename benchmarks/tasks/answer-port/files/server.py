from http.server import HTTPServer, SimpleHTTPRequestHandler

PORT = 8317

HTTPServer(("localhost", PORT), SimpleHTTPRequestHandler).serve_forever()
