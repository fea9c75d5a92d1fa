from playlist import Playlist

running = Playlist("Running")
sleep = Playlist("Sleep")
running.add("Gravel Road")
sleep.add("Slow Tide")
print(running.describe())
print(sleep.describe())
