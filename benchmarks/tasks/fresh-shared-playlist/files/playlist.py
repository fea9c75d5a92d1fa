class Playlist:
    songs = []

    def __init__(self, title):
        self.title = title

    def add(self, song):
        self.songs.append(song)

    def describe(self):
        return f"{self.title}: {', '.join(self.songs)}"
