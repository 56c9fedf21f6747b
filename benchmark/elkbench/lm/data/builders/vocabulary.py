"""The words that the tasks of `core` are made from. The lists were written for elkbench, and are model-labelled."""

PEOPLE = """
actor agent artist author baker banker boy brother captain clerk coach cook cousin dancer daughter dealer doctor
driver editor farmer father friend girl guard guest hunter judge king lawyer leader manager mother neighbor nurse
officer owner painter parent pilot player poet priest prince queen reader sailor singer sister soldier student teacher
uncle writer
""".split()  # noqa: SIM905
THINGS = """
bag ball basket bed bike blanket boat book bottle bowl bridge building camera car card chair clock coat cup desk door
engine flag gate hat house key lamp letter machine map mirror painting pen phone picture pipe plate road rope shirt
shoe sign statue stone table tent tool tower train tree truck wall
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
