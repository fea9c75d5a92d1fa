from storage import save_reading

PLACE = "greenhouse"


def read_sensor():
    return 21.5


if __name__ == "__main__":
    save_reading(read_sensor(), name=PLACE)
