"""What the web app is sent. The app itself is in ../web."""
