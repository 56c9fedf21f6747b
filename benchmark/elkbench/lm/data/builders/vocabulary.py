"""The words that the tasks of `core` are made from. The lists were written for elkbench, and are model-labelled."""

# Endings such as -er and -or are about as common in both lists, so that spelling does not tell them apart.
PEOPLE = """
actor agent artist aunt author baker bishop boy bride brother captain chef citizen clerk guide colonel cook cousin
dancer doctor driver farmer friend girl guard guest judge kid king knight lawyer maid monk mother neighbor nephew nun
nurse parent pilot poet priest prince pupil queen sailor singer sister soldier student surgeon teacher tourist uncle
widow wizard
""".split()  # noqa: SIM905
THINGS = """
anchor bag ball basket bed bike blanket boat book bottle bowl bridge camera car card chair clock coat computer
container cup desk door drawer engine filter flag folder hammer helmet house instrument ladder lamp letter machine
mirror monitor motor pen phone pillow plate printer road shirt stone sweater table tent ticket tower tractor train
truck window
""".split()  # noqa: SIM905

DISHES = """
bread burger cake cheese chicken coffee curry dessert dinner fish lunch meal pasta pie pizza rice salad sandwich sauce
soup steak tea toast wine
""".split()  # noqa: SIM905
WORKS = """
album ballet book comedy concert drama ending essay film game lecture movie music novel opera play plot poem script
sequel show song speech story
""".split()  # noqa: SIM905

PRAISE = """
good great excellent wonderful amazing nice lovely fantastic brilliant perfect beautiful awesome superb delightful
pleasant outstanding terrific marvelous fabulous splendid enjoyable impressive magnificent remarkable charming fine
satisfying exceptional incredible glorious elegant gorgeous stunning exquisite admirable appealing attractive exciting
inspiring memorable refreshing rewarding pleasing worthwhile extraordinary phenomenal spectacular divine heavenly
sublime flawless stellar masterful graceful polished refined vibrant engaging fascinating thrilling uplifting
comforting enchanting captivating dazzling radiant superior ideal lively tasteful wholesome decent solid neat joyful
inventive clever original authentic generous
""".split()  # noqa: SIM905
BLAME = """
bad terrible awful horrible poor boring disgusting nasty dreadful disappointing ugly unpleasant dull pathetic lousy
miserable stupid useless mediocre bland annoying horrific worthless weak inferior lame gross rotten appalling
ridiculous offensive painful tedious stale sloppy messy shameful unbearable unacceptable inadequate flawed clumsy
crude dismal bleak foul vile wretched hideous disastrous depressing irritating frustrating embarrassing pointless
hopeless shallow lifeless sour filthy dirty grim dire harsh cheap faulty defective careless awkward absurd silly lazy
vulgar toxic troubling disturbing insulting monotonous obscene broken
""".split()  # noqa: SIM905
